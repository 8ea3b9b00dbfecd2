// Times as people read them. A time is Unix seconds; a wall time is a Date whose UTC fields show the zone's clock.

const MINUTE = 60;
const HOUR = 3600;
const DAY = 86400;
const YEAR = 365.25 * DAY;

const MONTHS = "January February March April May June July August September October November December".split(" ");
const CLOCK_STEPS = [
  ...[10, 30, MINUTE, 2 * MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE],
  ...[HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 4 * DAY, 7 * DAY, 14 * DAY],
];
const MONTH_STEPS = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200];
const FIRST_MONDAY = 4 * DAY;

const iso = (time) => new Date(1000 * time).toISOString().replace(".000", "");
const fromIso = (text) => Date.parse(text) / 1000;

class Clock {
  /** With no zone, the reader's own. */
  constructor(timeZone) {
    const fields = ["year", "month", "day", "hour", "minute", "second"].map((field) => [field, "numeric"]);
    this.format = new Intl.DateTimeFormat("en-US", { timeZone, hourCycle: "h23", ...Object.fromEntries(fields) });
    this.zone = this.format.resolvedOptions().timeZone;
  }

  wall(time) {
    const at = Object.fromEntries(this.format.formatToParts(1000 * time).map(({ type, value }) => [type, +value]));
    return new Date(Date.UTC(at.year, at.month - 1, at.day, at.hour, at.minute, at.second));
  }

  timeOf(wall) {
    const ahead = (time) => this.wall(time) / 1000 - time;
    return wall / 1000 - ahead(wall / 1000 - ahead(wall / 1000));
  }

  isMidnight(time) {
    return (this.wall(time) / 1000) % DAY === 0;
  }

  day(time, monthLetters) {
    const wall = this.wall(time);
    return `${wall.getUTCDate()} ${monthOf(wall, monthLetters)} ${wall.getUTCFullYear()}`;
  }

  moment(time, monthLetters) {
    return `${this.day(time, monthLetters)}, ${timeOfDay(this.wall(time))}`;
  }

  /** As a `datetime-local` field holds it. */
  field(time) {
    return this.wall(time).toISOString().slice(0, 16);
  }

  /** An ISO 8601 time, or a date. One that states no zone is in this clock's. */
  parse(text) {
    const isLocal = /^\d{4}-\d\d-\d\d(T[\d:.]+)?$/.test(text);
    if (!isLocal) return fromIso(text);
    const wall = new Date(text.includes("T") ? `${text}Z` : text);
    return Number.isNaN(+wall) ? NaN : this.timeOf(wall);
  }

  /** Round times in a period, each with its label. */
  ticks({ since, until }, most) {
    const leastStep = (until - since) / most;
    const [start, end] = [this.wall(since), this.wall(until)];
    const step = CLOCK_STEPS.find((step) => step >= leastStep);
    const ticks = step ? clockTicks(start, end, step) : monthTicks(start, end, leastStep);
    const isSkipped = ({ wall }) => step < DAY && +this.wall(this.timeOf(wall)) !== +wall; // by summer time
    const placed = ticks
      .filter((tick) => !isSkipped(tick))
      .map(({ wall, label }) => ({ time: this.timeOf(wall), label }));
    return placed.filter(({ time }) => since <= time && time <= until);
  }
}

const monthOf = (wall, letters) => MONTHS[wall.getUTCMonth()].slice(0, letters);
const timeOfDay = (wall) => wall.toISOString().slice(11, wall.getUTCSeconds() ? 19 : 16);

function clockTicks(start, end, step) {
  const ticks = [];
  const first = FIRST_MONDAY + step * Math.ceil((start / 1000 - FIRST_MONDAY) / step);
  for (let seconds = first; seconds <= end / 1000; seconds += step) {
    const wall = new Date(1000 * seconds);
    ticks.push({ wall, label: seconds % DAY ? timeOfDay(wall) : `${wall.getUTCDate()} ${monthOf(wall, 3)}` });
  }
  return ticks;
}

function monthTicks(start, end, leastStep) {
  const ticks = [];
  const step = MONTH_STEPS.find((months) => (months * YEAR) / 12 >= leastStep) ?? MONTH_STEPS.at(-1);
  const [first, last] = [start, end].map((wall) => 12 * wall.getUTCFullYear() + wall.getUTCMonth());
  for (let months = step * Math.ceil(first / step); months <= last; months += step) {
    const wall = new Date(Date.UTC(Math.floor(months / 12), months % 12));
    ticks.push({ wall, label: `${step < 12 ? `${monthOf(wall, 3)} ` : ""}${wall.getUTCFullYear()}` });
  }
  return ticks;
}

const isLive = "live" in document.body.dataset;
const configuredClock = new Clock(document.body.dataset.zone);
const clock = isLive ? new Clock() : configuredClock;

/** A sample that has only a date keeps it, wherever it is read. */
function when(time, origin, monthLetters) {
  return origin === "lab" && configuredClock.isMidnight(time)
    ? configuredClock.day(time, monthLetters)
    : clock.moment(time, monthLetters);
}

/** Pages come in the configured zone. */
function inReadersZone(page) {
  for (const time of all(page, 'time[datetime*="T"]')) time.textContent = clock.moment(fromIso(time.dateTime), 3);
  for (const name of all(page, ".zone-name")) name.textContent = clock.zone;
}
