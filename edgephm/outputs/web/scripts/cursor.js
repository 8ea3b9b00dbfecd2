// The cursor: one moment on every chart, with the stored values at it.

const REACH = 14; // pixels, within which a peak draws the pointer to it
const NEAR = 0.03; // of the period; another quantity's reading is shown if it is no further away

const distance = (point, time) => Math.max(point.first - time, time - point.last, 0);
const counted = (count) => `${stored(count)} reading${count === 1 ? "" : "s"}`;

const valueOf = ({ count, below, least, greatest }) =>
  count === 1 && below ? `<${stored(below)}` : fromTo(stored(least), stored(greatest));
const fromTo = (least, greatest) => (least === greatest ? least : `${least} to ${greatest}`);

/** Its ends are told as they were stored, so gas that was never detected does not pass for a measured zero. */
function rangeOf(points) {
  const [low, high] = [lowest(points, ({ least }) => least), lowest(points, ({ greatest }) => -greatest)];
  return fromTo(valueOf({ ...low, greatest: low.least }), valueOf({ ...high, least: high.greatest }));
}

class Cursor {
  charts = [];

  constructor(card) {
    this.readout = card.querySelector(".readout");
    this.hint = this.readout.textContent;
  }

  /** The charts have been drawn again. The cursor stays at its time. */
  place(charts) {
    this.charts = charts;
    if (this.at) this.goTo(this.at.point.peak, this.at.chart.quantity, this.at.point.origin);
    else this.show(null);
  }

  goTo(time, quantity, origin) {
    const drawn = this.charts.filter((chart) => chart.points.length);
    const chart = drawn.find((each) => each.quantity === quantity) ?? drawn[0];
    const inView = chart && chart.period.since <= time && time <= chart.period.until;
    const point = inView && lowest(chart.points, (each) => distance(each, time) + (each.origin === origin ? 0 : 0.5));
    this.show(point ? { chart, point } : null);
  }

  pointAt(x, y) {
    const boxOf = (chart) => chart.row.querySelector(".plot").getBoundingClientRect();
    const chart = lowest(
      this.charts.filter((each) => each.points.length),
      (each) => Math.max(boxOf(each).top - y, y - boxOf(each).bottom),
    );
    if (!chart) return;
    const box = boxOf(chart);
    const across = (point) => Math.abs(box.left + box.width * shareOf(chart.period, middleOf(point)) - x);
    const height = (value) => box.top + box.height * Math.max(chart.depthOf(value), 0);
    const down = (point) => Math.max(height(point.greatest) - y, y - height(point.least), 0);
    const near = chart.points.filter((point) => across(point) < REACH);
    const point = near.length ? lowest(near, (each) => across(each) + down(each)) : lowest(chart.points, across);
    this.show({ chart, point });
  }

  /** Move by some readings, or by some charts. */
  step(readings, charts) {
    const drawn = this.charts.filter((chart) => chart.points.length);
    if (!this.at) return drawn.length && this.goTo(drawn[0].period.until);
    const { chart, point } = this.at;
    const beside = (items, item, by) => items[clamp(items.indexOf(item) + by, 0, items.length - 1)];
    if (charts) return this.goTo(point.peak, beside(drawn, chart, charts).quantity, point.origin);
    this.show({
      chart,
      point: beside(
        [...chart.points].sort((a, b) => a.first - b.first),
        point,
        readings,
      ),
    });
  }

  show(at) {
    this.at = at;
    for (const chart of this.charts) this.highlight(chart, at && (chart === at.chart ? at.point : this.beside(chart)));
    this.readout.classList.toggle("quiet", !at);
    if (at) this.tell(at.chart.row.dataset, at.point);
    else this.say(this.hint);
  }

  beside({ points, period }) {
    const { peak, origin } = this.at.point;
    const near = points.filter((point) => distance(point, peak) <= NEAR * lengthOf(period));
    return lowest(near, (point) => distance(point, peak) + (point.origin === origin ? 0 : 0.5));
  }

  /** With no cursor, a chart's label has the range of the whole period. */
  highlight(chart, point) {
    const [value, note] = all(chart.row, ".value, .note");
    const whole = !this.at && chart.points.length ? rangeOf(chart.points) : "–";
    value.textContent = point ? valueOf(point) : whole;
    note.textContent = point ? this.noteOn(point) : "";
    chart.row.classList.toggle("pointed", Boolean(point));
    chart.row.querySelector(".cursor")?.remove();
    if (!this.at) return;
    const x = chart.at(this.at.point.peak, 0).cx;
    const dot = point ? [svg("circle", { r: 4, ...chart.at(point.peak, point.greatest) })] : [];
    const line = svg("line", { x1: x, x2: x, y1: 0, y2: "100%" });
    chart.row.querySelector(".plot > svg").append(svg("g", { class: "cursor" }, line, ...dot));
  }

  noteOn(point) {
    if (point.count > 1) return `range of ${counted(point.count)}`;
    return point.first === this.at.point.peak ? "" : clock.moment(point.first, 3);
  }

  tell({ label, unit }, point) {
    const value = point.count > 1 ? stored(point.greatest) : valueOf(point);
    const lead = html("b", {}, `${label} ${value} ${unit}, ${when(point.peak, point.origin)}`);
    const remarks = point.origin === "lab" ? ["laboratory sample"] : [];
    if (point.count > 1) {
      const times = `${clock.moment(point.first, 3)} to ${clock.moment(point.last, 3)}`;
      remarks.push(`highest in a range of ${counted(point.count)}, ${times}`);
    }
    this.say(lead, ...remarks.map((remark) => html("span", { class: "quiet" }, ` · ${remark}`)));
  }

  /** Words that have not changed are left alone, or a screen reader would say them at every refresh. */
  say(...parts) {
    const words = html("span", {}, ...parts);
    if (words.textContent !== this.readout.textContent) this.readout.replaceChildren(words);
  }
}
