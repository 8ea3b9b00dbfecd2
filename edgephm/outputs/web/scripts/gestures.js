// Mouse, touch and keyboard on the charts. A gesture previews periods as it goes, and chooses one when it ends.

const LEAST_DRAG = 6; // pixels
const WHEEL_SETTLES_MS = 250;
const WHEEL_DOUBLES = 200; // pixels of scrolling
const CLOSER = 1 / 3;
const PAN_STEP = 0.5;

/** What the buttons and keys do to a period. `about` is the share of the way through it that stays put. */
const MOVES = {
  earlier: (period) => panned(period, -PAN_STEP),
  later: (period) => panned(period, PAN_STEP),
  closer: (period, about) => zoomed(period, CLOSER, about),
  wider: (period, about) => zoomed(period, 1 / CLOSER, about),
};
const MOVE_KEYS = { "+": "closer", "=": "closer", "-": "wider", ShiftArrowLeft: "earlier", ShiftArrowRight: "later" };
const STEP_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

class Gestures {
  pointers = new Map(); // where each went down, and where it is

  constructor(area, trends) {
    Object.assign(this, { area, trends, cursor: trends.cursor, selection: area.querySelector(".selection") });
    for (const type of [
      "pointerdown",
      "pointermove",
      "pointerup",
      "pointercancel",
      "pointerleave",
      "dblclick",
      "keydown",
    ]) {
      area.addEventListener(type, (event) => this[type](event));
    }
    area.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
  }

  get isUnderWay() {
    return this.pointers.size > 0 || Boolean(this.wheeling);
  }

  share(x) {
    const box = this.area.querySelector(".markers .plot").getBoundingClientRect();
    return (x - box.left) / box.width;
  }

  pointerdown(event) {
    if (event.button || event.target.closest(".marker")) return;
    for (const pointer of this.pointers.values()) pointer.from = pointer.x;
    this.pointers.set(event.pointerId, { from: event.clientX, x: event.clientX });
    this.area.setPointerCapture(event.pointerId);
    this.start = this.trends.period;
    this.selects = event.pointerType === "mouse" && !event.shiftKey && !event.target.closest(".axis");
  }

  pointermove(event) {
    const pointer = this.pointers.get(event.pointerId);
    if (!pointer) {
      if (event.target.closest(".row[data-quantity]")) this.cursor.pointAt(event.clientX, event.clientY);
      return;
    }
    pointer.x = event.clientX;
    this.dragged ||= Math.abs(pointer.x - pointer.from) >= LEAST_DRAG;
    if (!this.dragged) return;
    if (this.selects) this.showSelection(this.selected(pointer));
    else this.trends.preview(this.held());
  }

  selected({ from, x }) {
    return [Math.min(from, x), Math.max(from, x)].map((end) => clamp(this.share(end), 0, 1));
  }

  showSelection(ends) {
    this.selection.hidden = !ends;
    if (ends) Object.assign(this.selection.style, { left: percent(ends[0]), width: percent(ends[1] - ends[0]) });
  }

  /** The period that keeps the same times under one finger, or under two. */
  held() {
    const [first, second] = [...this.pointers.values()].map(({ from, x }) => ({
      from: this.share(from),
      x: this.share(x),
    }));
    const factor = second ? clamp(Math.abs((second.from - first.from) / (second.x - first.x)) || 1, 0.01, 100) : 1;
    return panned(zoomed(this.start, factor, first.from), first.from - first.x);
  }

  pointerup(event) {
    const pointer = this.pointers.get(event.pointerId);
    if (!pointer) return;
    if (!this.dragged) {
      this.cursor.pointAt(event.clientX, event.clientY);
    } else if (this.selects) {
      const [since, until] = this.selected(pointer).map((share) => this.start.since + share * lengthOf(this.start));
      if (since < until) this.trends.choose(bounded({ since, until }));
    } else {
      this.trends.choose(this.trends.period);
    }
    this.end();
  }

  /** The browser has taken the gesture for scrolling. */
  pointercancel() {
    if (this.dragged) this.trends.follow();
    this.end();
  }

  end() {
    this.pointers.clear();
    this.dragged = false;
    this.showSelection(null);
  }

  pointerleave({ pointerType }) {
    if (pointerType === "mouse") this.cursor.show(null);
  }

  dblclick({ clientX }) {
    this.trends.choose(MOVES.closer(this.trends.period, clamp(this.share(clientX), 0, 1)));
  }

  /** A pinch on a touchpad comes as the wheel with Ctrl. The plain wheel scrolls the page. */
  wheel(event) {
    const { period } = this.trends;
    if (event.ctrlKey)
      this.trends.preview(zoomed(period, 2 ** (event.deltaY / WHEEL_DOUBLES), this.share(event.clientX)));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.trends.preview(panned(period, event.deltaX / SIZE));
    else return;
    event.preventDefault();
    clearTimeout(this.wheeling);
    this.wheeling = setTimeout(() => {
      this.wheeling = null;
      this.trends.choose(this.trends.period);
    }, WHEEL_SETTLES_MS);
  }

  keydown(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const move = MOVE_KEYS[event.shiftKey ? `Shift${event.key}` : event.key] ?? MOVE_KEYS[event.key];
    if (move) this.trends.move(move);
    else if (event.key in STEP_KEYS) this.cursor.step(...STEP_KEYS[event.key]);
    else if (event.key === "Escape") this.cursor.show(null);
    else return;
    event.preventDefault();
  }
}
