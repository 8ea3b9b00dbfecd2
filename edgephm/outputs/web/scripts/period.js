// The period that is shown. The address holds it, as `span` or as `from` and `to`, so Back and bookmarks work.

const SPANS = { day: DAY, week: 7 * DAY, month: 30 * DAY, year: YEAR, all: Infinity };
const SHORTEST = MINUTE;
const [EARLIEST, LATEST] = [Date.UTC(1950, 0) / 1000, Date.UTC(2200, 0) / 1000];
const MARGIN = 0.015; // of a span, so that its ends are not on the frame
const FORECAST_ROOM = 0.14;

const lengthOf = ({ since, until }) => until - since;
const shareOf = (period, time) => (time - period.since) / lengthOf(period);

/** With the times of day only if it is short. */
function inWords({ since, until }) {
  return [since, until]
    .map((time) => (until - since < 2 * DAY ? clock.moment(time, 3) : clock.day(time, 3)))
    .join(" to ");
}

function bounded({ since, until }) {
  const length = Math.ceil(clamp(until - since, SHORTEST, LATEST - EARLIEST));
  const start = Math.floor(clamp((since + until - length) / 2, EARLIEST, LATEST - length));
  return { since: start, until: start + length };
}

/** Stretch a period by a factor, about a share of the way through it. */
function zoomed(period, factor, about = 0.5) {
  const since = period.since + about * lengthOf(period) * (1 - factor);
  return bounded({ since, until: since + factor * lengthOf(period) });
}

function panned(period, share) {
  return bounded({ since: period.since + share * lengthOf(period), until: period.until + share * lengthOf(period) });
}

/** A span ends now, unless the readings ended so long ago that it would show nothing, or mostly nothing. */
function periodOfSpan(span, { first, last, now, origin, forecast }) {
  const whole = span === "all";
  const until = now - last > (whole ? (last - first) / 2 : SPANS[span]) ? last : Math.max(now, last);
  const length = whole ? Math.max(until - first, origin === "lab" ? YEAR : HOUR) : SPANS[span];
  const after = clamp(forecast ? (forecast.days[1] * DAY) / length : 0, MARGIN, FORECAST_ROOM);
  return bounded({ since: until - length * (whole ? 1 + MARGIN : 1), until: until + length * after });
}

/** A report is one file with several transformers, so each has its own names in the fragment. */
class Address {
  constructor(transformer) {
    this.prefix = isLive ? "" : `${transformer}.`;
  }

  get parameters() {
    return new URLSearchParams(isLive ? location.search : location.hash.slice(1));
  }

  /** Either `{span}` or `{since, until}`; null if it chooses nothing. A missing end is that of the readings. */
  read({ first, last }) {
    const [span, from, to] = ["span", "from", "to"].map((name) => this.parameters.get(this.prefix + name));
    const [since, until] = [from ? configuredClock.parse(from) : first, to ? configuredClock.parse(to) : last];
    if ((from || to) && since < until) return bounded({ since, until });
    return Object.hasOwn(SPANS, span) ? { span } : null;
  }

  write({ span, since, until }) {
    const chosen = span ? { span, from: null, to: null } : { span: null, from: iso(since), to: iso(until) };
    const named = Object.entries(chosen).map(([name, value]) => [this.prefix + name, value]);
    const text = changed(this.parameters, Object.fromEntries(named));
    history.pushState({ steps: (history.state?.steps ?? 0) + 1 }, "", (isLive ? "?" : "#") + text);
  }
}

/** Parameters as text, after some are set or, if empty, removed. */
function changed(parameters, changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value) parameters.set(name, value);
    else parameters.delete(name);
  }
  return parameters.toString().replaceAll("%3A", ":");
}

/** Built from its parts, as fetch refuses an address that holds a password. */
function addressWith(changes, { origin, pathname, search } = location) {
  return `${origin}${pathname}?${changed(new URLSearchParams(search), changes)}`;
}
