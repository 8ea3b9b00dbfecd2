// One quantity's chart. Paths are in a square of SIZE units that is stretched to fit, so no size needs a redraw.

const SIZE = 1000;
const ROUND_TOPS = [1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8, 10];
const HEADROOM = 1.06;
const LEAST_TOP_PPM = 3;
const LIMIT_REACH = 4; // a limit more than this many times the highest reading would flatten the trend
const USUAL_SHARE = 0.99;
const SPIKE_HEIGHT = 1.5;
const LATEST_POINTS = 3;
const GAP_INTERVALS = 4;
const LABEL_HEIGHT = 0.2;

const storedFormat = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 7 });
const stored = (value) => storedFormat.format(value + 0);
const brief = (value) => (Math.abs(value) >= 1000 ? `${+(value / 1000).toPrecision(3)}k` : `${+value.toPrecision(3)}`);

function roundAbove(value) {
  if (value <= 0) return 0;
  const decade = 10 ** Math.floor(Math.log10(value));
  return +(decade * ROUND_TOPS.find((top) => top * decade >= value)).toPrecision(2);
}

class Chart {
  /** `levels` may have the quantity's `baseline`, and its `typical` and `high` limits. */
  constructor(row, period, monitor, lab, levels) {
    Object.assign(this, { row, period, monitor, lab, points: [...monitor, ...lab] });
    this.quantity = row.dataset.quantity;
    this.least = Math.min(...this.points.map((point) => point.least));
    this.greatest = Math.max(...this.points.map((point) => point.greatest));
    const highest = this.highestToFit();
    this.levels = { ...levels, high: highest > levels.typical ? levels.high : undefined };
    this.bottom = 0 - roundAbove(-this.least);
    this.top = this.topFor(highest);
  }

  /** An old spike among ranges would flatten all the rest, so it runs off the top. Samples and the latest always fit. */
  highestToFit() {
    if (!this.monitor.some((point) => point.count > 1)) return Math.max(this.greatest, 0);
    const peaks = this.points.map((point) => point.greatest).sort((low, high) => low - high);
    const kept = [...this.monitor.slice(-LATEST_POINTS), ...this.lab].map((point) => point.greatest);
    const usual = Math.max(peaks[Math.ceil(USUAL_SHARE * (peaks.length - 1))], ...kept);
    return usual > 0 ? peaks.findLast((peak) => peak <= SPIKE_HEIGHT * usual) : this.greatest;
  }

  /** Leave room for the next limit where it is near, and never magnify a trace of gas into a trend. */
  topFor(highest) {
    const { typical, high } = this.levels;
    const next = high ?? typical;
    const wanted = HEADROOM * (next <= LIMIT_REACH * highest ? Math.max(highest, next) : highest);
    return roundAbove(Math.max(wanted, typical ? Math.max(typical / LIMIT_REACH, LEAST_TOP_PPM) : 0)) || 1;
  }

  /** The share of the way down the chart. */
  depthOf(value) {
    return (this.top - value) / (this.top - this.bottom);
  }

  x(time) {
    return clamp(SIZE * shareOf(this.period, time), -SIZE, 2 * SIZE).toFixed(1);
  }

  place(time, value) {
    return `${this.x(time)},${Math.round(SIZE * Math.max(this.depthOf(value), 0))}`;
  }

  /** `shared` has the paths that lie behind every chart. */
  draw(shared, forecast) {
    const path = (kind, d) => svg("path", { class: kind, d });
    const levels = Object.entries(this.levels).filter(([, value]) => value > 0);
    const runs = this.monitor.length ? runsOf(this.monitor, lengthOf(this.period) / COLUMNS) : [];
    const area = svg(
      "svg",
      { class: "area", viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: "none" },
      ...shared.map(([kind, d]) => path(kind, d)),
      ...levels.map(([kind, value]) => path(kind, `M0 ${Math.round(SIZE * this.depthOf(value))}H${SIZE}`)),
    );
    const drawn = {
      band: this.monitor.some((point) => point.count > 1) ? runs.map((run) => this.band(run)) : [],
      line: (runs.length ? runs : [this.lab]).filter((run) => run.length).map((run) => this.line(run)),
      projection: forecast?.gas === this.quantity ? this.projection(forecast) : [],
    };
    area.append(...Object.entries(drawn).flatMap(([kind, parts]) => (parts.length ? path(kind, parts.join("")) : [])));
    const picture = svg("svg", { "aria-hidden": "true" }, area, ...this.dots(), ...this.labels());
    this.row.querySelector(".plot").replaceChildren(picture);
  }

  /** `h0` makes a lone reading a dot. */
  line(run) {
    return `M${run.map((point) => this.place(middleOf(point), point.mean)).join(" ")}h0`;
  }

  band(run) {
    const edge = (extreme) => run.map((point) => this.place(middleOf(point), point[extreme]));
    return `M${edge("greatest").join(" ")} ${edge("least").reverse().join(" ")}z`;
  }

  /** A wedge from the last reading, whose sides reach the next limit on its earliest and its latest day. */
  projection({ time, value, limit, days }) {
    const ahead = (this.period.until - time) / DAY;
    if (ahead <= 0 || time < this.period.since || value >= limit) return [];
    const heights = days.map((within) => value + ((limit - value) * ahead) / Math.max(within, HOUR / DAY));
    return [`M${this.place(time, value)} ${heights.map((end) => `${SIZE},${SIZE * this.depthOf(end)}`).join(" ")}z`];
  }

  at(time, value) {
    const [across, down] = [shareOf(this.period, time), this.depthOf(value)].map((share) =>
      percent(clamp(share, 0, 1)),
    );
    return { cx: across, cy: down };
  }

  /** Samples, and a monitor's readings once they are few enough to tell apart. */
  dots() {
    const readings = this.monitor.length < COLUMNS / 6 ? this.monitor : [];
    return [...readings, ...this.lab].map((point) =>
      svg("circle", {
        class: point.origin,
        r: point.origin === "lab" ? 3 : 1.8,
        ...this.at(point.peak, point.greatest),
      }),
    );
  }

  labels() {
    const labels = [
      svg("text", { class: "scale", x: -6, y: 8 }, brief(this.top)),
      svg("text", { class: "scale", x: -6, y: "100%" }, brief(this.bottom)),
    ];
    let taken = -Infinity; // the typical limit gives up its label where the high one would overprint it
    for (const kind of ["high", "typical"].filter((kind) => this.levels[kind])) {
      const depth = this.depthOf(this.levels[kind]);
      if (Math.max(depth, 0) - taken < LABEL_HEIGHT) continue;
      taken = Math.max(depth, 0);
      const place = { x: "100%", dx: 5, y: percent(taken), dy: 3.5 };
      labels.push(svg("text", { class: `limit ${kind}`, ...place }, (depth < 0 ? "↑" : "") + brief(this.levels[kind])));
    }
    if (this.greatest > this.top) {
      const across = shareOf(this.period, this.points.find((point) => point.greatest === this.greatest).peak);
      const [side, dx] = across > 0.5 ? ["peak leftward", -5] : ["peak", 5];
      labels.push(svg("text", { class: side, x: percent(across), dx, y: 10 }, `↑${stored(this.greatest)}`));
    }
    return labels;
  }
}

/** Split points at each gap: a wait that is wide enough to see, and far longer than the one before it or after it. */
function runsOf(points, columnSeconds) {
  const waitBefore = (index) =>
    points[index - 1] && points[index] ? points[index].first - points[index - 1].last : Infinity;
  const pace = ({ first, last, count }, beside) => (count > 1 ? (last - first) / (count - 1) : beside);
  const runs = [[points[0]]];
  for (let index = 1; index < points.length; index++) {
    const usual = Math.min(pace(points[index - 1], waitBefore(index - 1)), pace(points[index], waitBefore(index + 1)));
    if (waitBefore(index) > Math.max(2 * columnSeconds, GAP_INTERVALS * usual)) runs.push([]);
    runs.at(-1).push(points[index]);
  }
  return runs;
}
