// One transformer's trends, figures and logbook, kept on one period.

const TICK_WIDTH = 85; // pixels
const MARKER_WIDTH = 0.028; // of the period
const READINGS_LAST_MS = 60_000;
const AROUND_AN_ENTRY = { monitor: 3 * DAY, lab: 2 * YEAR };

class Trends {
  constructor(transformer) {
    this.transformer = transformer;
    this.card = transformer.querySelector(".trends");
    this.address = new Address(transformer.id);
    this.readings = isLive ? new ServedReadings() : new EmbeddedReadings(this.card);
    this.cursor = new Cursor(this.card);
    this.gestures = new Gestures(this.card.querySelector(".charts"), this);
    this.fields = all(this.card, "input[type=datetime-local]");
    for (const field of this.fields) {
      field.addEventListener("blur", () => this.typed());
      field.addEventListener("keydown", ({ key }) => key === "Enter" && this.typed());
      field.addEventListener("change", () => field.matches(":focus-within") || this.typed());
    }
    transformer.addEventListener("click", ({ target }) => this.clicked(target.closest("button")));
    addEventListener("beforeprint", () => this.cursor.show(null));
    addEventListener("popstate", () => this.follow());
    this.follow();
  }

  /** Show what the address chooses, with the newest readings. */
  async follow() {
    this.context = this.servedContext();
    this.currentUntil = 0;
    const choice = this.address.read(this.context) ?? { span: this.context.span };
    const period = choice.span ? periodOfSpan(choice.span, this.context) : choice;
    for (const button of all(this.card, "[data-span]")) button.ariaPressed = button.dataset.span === choice.span;
    this.card.querySelector("[data-do=back]").disabled = !history.state?.steps;
    this.card.ariaBusy = true;
    this.preview(period);
    try {
      await this.readings.load(period);
      this.currentUntil = Date.now() + READINGS_LAST_MS;
      if (!this.gestures.isUnderWay) this.draw();
    } catch (error) {
      if (error.name === "AbortError") return;
      this.cursor.say(`The readings of this period could not be had. ${causeOf(error)}`);
    }
    this.card.ariaBusy = false;
  }

  /** A long period is costly to serve, so it is asked for again only with new readings, or after a while. */
  refresh() {
    const { first, last } = this.servedContext();
    const isCurrent = first === this.context.first && last === this.context.last && Date.now() < this.currentUntil;
    if (this.gestures.isUnderWay) return;
    if (!isCurrent) return this.follow();
    this.context = this.servedContext();
    this.draw();
  }

  servedContext() {
    return JSON.parse(this.card.querySelector("script.chart-context").text);
  }

  choose(choice) {
    this.address.write(choice);
    return this.follow();
  }

  preview(period) {
    this.period = period;
    this.draw();
  }

  move(name) {
    const { at } = this.cursor;
    this.choose(MOVES[name](this.period, at ? shareOf(this.period, at.point.peak) : undefined));
  }

  typed() {
    if (this.fields.every((field) => field.value === field.dataset.shown)) return;
    const [since, until] = this.fields.map((field) => clock.parse(field.value));
    for (const field of this.fields) field.ariaInvalid = !(since < until);
    if (!(since < until)) return this.cursor.say("Give both dates with their times, the earlier one first.");
    for (const field of this.fields) field.dataset.shown = field.value;
    this.choose(bounded({ since, until }));
  }

  async clicked(button) {
    const { span, move, entry, do: job } = button?.dataset ?? {};
    if (span) this.choose({ span });
    else if (move) this.move(move);
    else if (entry) this.transformer.querySelector(`#${entry} button`).focus();
    else if (job === "back") history.back();
    else if (job === "visit") this.visit(button.closest("li"));
    else if (job === "download") this.download();
  }

  async download() {
    const quantities = this.cursor.charts.map((chart) => chart.quantity);
    try {
      await this.readings.download(this.period, quantities, this.transformer.dataset.name);
    } catch (error) {
      this.cursor.say(error.message);
    }
  }

  /** Go to an entry of the logbook: to the whole of its band, if it is in one. */
  async visit(entry) {
    const time = +entry.dataset.time;
    const room = AROUND_AN_ENTRY[this.context.origin];
    const episode = this.context.episodes.findLast(({ since, until }) => since <= time && time <= until);
    const { since, until } = entry.dataset.kind === "alarm" && episode ? episode : { since: time, until: time };
    this.card.querySelector(".charts").focus({ preventScroll: true });
    this.card.scrollIntoView();
    await this.choose(bounded({ since: since - room, until: until + room }));
    this.cursor.goTo(time, undefined, entry.dataset.kind === "sample" ? "lab" : "monitor");
  }

  draw() {
    const { period, context, card } = this;
    const { pieces } = this.readings;
    const ticks = clock.ticks(period, clamp(card.querySelector(".markers .plot").clientWidth / TICK_WIDTH, 5, 7));
    const markers = this.markers();
    const shared = this.sharedPaths(ticks, markers);
    const charts = all(card, ".row[data-quantity]").flatMap((row) => {
      const { quantity } = row.dataset;
      const [monitor, lab] = ORIGINS.map((origin) => pointsIn(pieces, origin, quantity, period));
      row.hidden &&= !(monitor.length || lab.length);
      return row.hidden ? [] : new Chart(row, period, monitor, lab, context.levels[quantity] ?? {});
    });
    for (const chart of charts) chart.draw(shared, context.forecast);
    this.cursor.place(charts);
    this.drawAxes(ticks, markers);
    this.describe(charts);
    const figures = this.transformer.querySelector(".figures");
    if (figures) drawFigures(figures, charts, period, period.until >= context.last ? context.newGas : null);
  }

  /** The logbook's entries that are marked on the charts. Of those that would overlap, the most severe is. */
  markers() {
    const entries = all(this.transformer, ".logbook li[data-lane]").map((entry) => {
      const { time, lane, rank, tone } = entry.dataset;
      return { entry, lane, tone, rank: +rank, share: shareOf(this.period, +time) };
    });
    const markers = [];
    for (const marker of entries.filter(({ share }) => share >= 0 && share <= 1).sort((a, b) => b.rank - a.rank)) {
      if (!markers.some(({ lane, share }) => lane === marker.lane && Math.abs(share - marker.share) < MARKER_WIDTH))
        markers.push(marker);
    }
    return markers;
  }

  sharedPaths(ticks, markers) {
    const x = (time) => (SIZE * clamp(shareOf(this.period, time), 0, 1)).toFixed(1);
    const between = (since, until) => `M${x(since)} 0H${x(until)}V${SIZE}H${x(since)}z`;
    const { now, last, silent, episodes } = this.context;
    const inView = episodes.filter(({ since, until }) => since < this.period.until && until > this.period.since);
    return [
      ["elapsed", between(-Infinity, Math.max(now, last))],
      ...(silent && last < this.period.until ? [["silence", between(last, now)]] : []),
      ...inView.map(({ since, until, severity }) => [`episode ${severity}`, between(since, until)]),
      ["grid", ticks.map(({ time }) => `M${x(time)} 0V${SIZE}`).join("")],
      ...markers.map(({ share, tone }) => [`moment ${tone}`, `M${SIZE * share} 0V${SIZE}`]),
    ];
  }

  drawAxes(ticks, markers) {
    const at = (share, element) => {
      element.style.left = percent(share);
      return element;
    };
    for (const axis of all(this.card, ".axis .plot")) {
      axis.replaceChildren(...ticks.map(({ time, label }) => at(shareOf(this.period, time), html("span", {}, label))));
    }
    const flags = markers.map(({ entry, lane, share }) => {
      const title = all(entry, "button time, .what")
        .map((part) => part.textContent.trim())
        .join(": ");
      const attributes = { class: `marker ${lane}`, title, tabindex: -1, "data-entry": entry.id };
      return at(share, html("button", attributes, entry.querySelector(".icon").cloneNode(true)));
    });
    this.card.querySelector(".markers .plot").replaceChildren(...flags);
  }

  describe(charts) {
    const { since, until } = this.period;
    for (const [index, field] of this.fields.entries()) {
      const isBeingTyped = field.value !== field.dataset.shown && this.fields.includes(document.activeElement);
      field.dataset.shown = clock.field([since, until][index]);
      if (!isBeingTyped && field.value !== field.dataset.shown) field.value = field.dataset.shown;
      if (!this.fields.includes(document.activeElement)) field.ariaInvalid = false;
    }
    this.card.querySelector(".period").textContent = inWords(this.period);
    this.card.querySelector(".charts .empty").hidden =
      charts.some((chart) => chart.points.length) || !this.readings.pieces.length;
    for (const key of all(this.card, ".legend [data-for]")) {
      key.hidden = !this.card.querySelector(`.charts ${key.dataset.for}`);
    }
    const { facts } = this.readings.pieces[0] ?? {};
    if (isLive && facts) {
      const terms = Object.entries(facts).flatMap(([term, words]) => [html("dt", {}, term), html("dd", {}, words)]);
      morphChildren(this.transformer.querySelector(".of-period"), html("dl", {}, ...terms));
    }
  }
}
