// Where the readings come from, in pieces (see trends.py), and how they become points to draw.
//
// A point stands for `count` readings from `first` to `last`, with their `least`, `mean` and `greatest`, and the time
// of the greatest as `peak`. A point of one reading is a stored value, and `below` if that was a detection limit.

const COLUMNS = 380;
const ORIGINS = ["monitor", "lab"];

/** Asks the server for each period. */
class ServedReadings {
  pieces = [];

  async load(period) {
    this.asking?.abort();
    this.asking = new AbortController();
    const reply = await ask(this.address("json", period), this.asking.signal);
    this.pieces = [unpacked(await reply.json())];
  }

  address(format, { since, until }) {
    return addressWith({ format, from: iso(since), to: iso(until), span: null });
  }

  /** It is asked for twice, so that a refusal is told on the page and the file is streamed to disk. */
  async download(period) {
    await (await ask(this.address("csv", period))).body.cancel();
    html("a", { href: this.address("csv", period), download: "" }).click();
  }
}

/** A report has an outline of the whole history, which is ready at once, and the detail compressed. */
class EmbeddedReadings {
  constructor(card) {
    this.card = card;
    this.pieces = [unpacked(JSON.parse(card.querySelector("script.outline").text))];
  }

  async load() {
    this.inflating ??= Promise.all(all(this.card, "script.detail").map(({ text }) => inflated(text)));
    const detail = await this.inflating;
    if (detail.length) this.pieces = detail;
  }

  download(period, quantities, name) {
    const rows = new Map();
    for (const [column, quantity] of quantities.entries()) {
      for (const point of ORIGINS.flatMap((origin) => pointsIn(this.pieces, origin, quantity, period, Infinity))) {
        if (point.count > 1)
          throw new Error("This report has only ranges for part of this period. Choose a shorter one.");
        const key = `${iso(point.first)},${point.origin}`;
        if (!rows.has(key))
          rows.set(
            key,
            quantities.map(() => ""),
          );
        rows.get(key)[column] = point.below ? `<${point.below}` : point.mean;
      }
    }
    const lines = [`time,origin,${quantities}`, ...[...rows].map(([key, cells]) => `${key},${cells}`).sort(), ""];
    const file = URL.createObjectURL(new Blob([lines.join("\n")], { type: "text/csv" }));
    html("a", { href: file, download: `${name}.csv` }).click();
  }
}

async function inflated(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const text = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return unpacked(await new Response(text).json());
}

function unpacked(piece) {
  for (const series of ORIGINS.flatMap((origin) => Object.values(piece[origin]))) {
    let time = 0;
    series.times = series.waits.map((wait) => (time += wait));
  }
  return piece;
}

function pointAt({ times, values, signed, ranges }, index, origin) {
  const [first, value] = [times[index], values[index]];
  const below = value < 0 && !signed ? -value : 0;
  const mean = below ? 0 : value;
  if (!ranges) return { origin, first, last: first, peak: first, count: 1, least: mean, mean, greatest: mean, below };
  const [count, least, greatest] = [ranges.counts[index], ranges.least[index], ranges.greatest[index]];
  const [last, peak] = [first + ranges.lengths[index], first + ranges.peaks[index]];
  return { origin, first, last, peak, count, least, mean, greatest, below };
}

function mergeInto(point, later) {
  point.mean = (point.mean * point.count + later.mean * later.count) / (point.count + later.count);
  point.count += later.count;
  point.last = later.last;
  point.least = Math.min(point.least, later.least);
  if (later.greatest > point.greatest) [point.greatest, point.peak] = [later.greatest, later.peak];
}

/** How many of some rising times are before one. */
function countBefore(times, time) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** One instrument's points in a period. Too many for the columns are merged, and no extreme is lost. */
function pointsIn(pieces, origin, quantity, { since, until }, columns = COLUMNS) {
  const stretches = pieces
    .flatMap((piece) => piece[origin][quantity] ?? [])
    .map((series) => {
      const start = countBefore(series.times, since);
      const reachesIn = start > 0 && pointAt(series, start - 1).last >= since;
      return { series, start: reachesIn ? start - 1 : start, end: countBefore(series.times, until + 1) };
    });
  const crowded = stretches.reduce((count, { start, end }) => count + end - start, 0) > 2 * columns;
  const column = (point) => Math.floor((point.first * columns) / (until - since));
  const points = [];
  for (const { series, start, end } of stretches) {
    for (let index = start; index < end; index++) {
      const [point, last] = [pointAt(series, index, origin), points.at(-1)];
      if (crowded && last && column(last) === column(point)) mergeInto(last, point);
      else points.push(point);
    }
  }
  return points;
}

const middleOf = (point) => (point.first + point.last) / 2;
