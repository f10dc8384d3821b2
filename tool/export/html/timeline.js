// The timeline: its lanes, its cursor and the selection of a span of time.
/* exported Timeline */
/* global AxisLane, SampleLane, byId, element, format, markLanes, onKeys, prepareCanvas, tooltip, trackLanes */
"use strict";

class Timeline {
  constructor(profile, change) {
    Object.assign(this, { profile, change, box: byId("timeline"), column: 0, anchor: null });
    this.samples = new SampleLane(profile);
    const fixed = [new AxisLane(profile), this.samples];
    const others = [...markLanes(profile), ...trackLanes(profile)];
    for (const lane of fixed) byId("axis").append(this.makeRow(lane));
    for (const lane of others) byId("lanes").append(this.makeRow(lane));
    this.lanes = [...fixed, ...others];
    this.lane = this.samples;

    this.box.addEventListener("pointerdown", (event) => this.onPointerDown(event));
    this.box.addEventListener("pointermove", (event) => this.onPointerMove(event));
    this.box.addEventListener("pointerup", () => this.onPointerUp());
    this.box.addEventListener("pointercancel", () => this.onPointerUp());
    this.box.addEventListener("pointerleave", () => this.hideCursor());
    this.box.addEventListener("blur", () => this.hideCursor());
    const across = (steps) => (event) => this.stepAcross(steps * Math.ceil(this.columns / 100), event);
    onKeys(this.box, {
      ArrowLeft: across(-1),
      ArrowRight: across(1),
      Home: across(-100),
      End: across(100),
      ArrowUp: () => this.stepDown(-1),
      ArrowDown: () => this.stepDown(1),
      Escape: () => this.clear(),
    });
    new ResizeObserver(() => byId("overlay").clientWidth !== this.width && this.draw()).observe(this.box);
  }

  makeRow(lane) {
    const label = element("div", "label", element("span", "", lane.name), element("span", "quiet", lane.summary));
    label.title = lane.name;
    lane.canvas = element("canvas");
    lane.canvas.addEventListener("pointerenter", () => {
      this.lane = lane;
    });
    return element("div", "lane", label, lane.canvas);
  }

  show({ view, samples, old }, { span }) {
    this.box.hidden = Boolean(old); // the base has its own times
    this.mark(span);
    if (this.samples.samples === samples) return;
    this.samples.samples = samples;
    this.sampleCount = view.samples.time.length;
    this.draw();
  }

  draw() {
    this.width = byId("overlay").clientWidth;
    if (!this.samples.samples || this.width === 0) return;
    // With too few samples in each, columns would show the sampling and not the program.
    this.columns = Math.ceil(Math.min(this.width / 3, Math.max(50, this.sampleCount / 12)));
    for (const lane of this.lanes) {
      lane.draw(prepareCanvas(lane.canvas, this.width, lane.height), this.width, this.columns);
    }
  }

  mark(span) {
    const mark = byId("selection");
    mark.hidden = !span;
    if (!span) return;
    const [start, end] = span.map((time) => 100 * Math.min(1, time / this.profile.duration));
    mark.style.left = `${start}%`;
    mark.style.width = `${end - start}%`;
  }

  timeOf(column) {
    return (column * this.profile.duration) / this.columns;
  }

  // From the anchor to the cursor.
  chosenSpan() {
    return [Math.min(this.anchor, this.column), Math.max(this.anchor, this.column) + 1].map((at) => this.timeOf(at));
  }

  clear() {
    this.anchor = null;
    this.change({ span: null });
  }

  moveTo(column) {
    this.column = Math.max(0, Math.min(this.columns - 1, column));
    const share = (this.column + 0.5) / this.columns;
    byId("cursor").hidden = false;
    byId("cursor").style.left = `${100 * share}%`;
    const start = this.timeOf(this.column);
    const heading = `${format.shortened(this.lane.name || "Time")} at ${format.time(start, 4)}`;
    const place = this.lane.canvas.getBoundingClientRect();
    const lines = this.lane.describe(start, this.timeOf(this.column + 1));
    tooltip.show(place.left + share * place.width, place.bottom - 12, [heading, ...lines]);
  }

  hideCursor() {
    byId("cursor").hidden = true;
    tooltip.hide();
  }

  columnOf(event) {
    const place = byId("overlay").getBoundingClientRect();
    return Math.floor(((event.clientX - place.left) / place.width) * this.columns);
  }

  onPointerDown(event) {
    if (event.button !== 0 || event.target.tagName !== "CANVAS") return;
    this.box.setPointerCapture(event.pointerId);
    this.moveTo(this.columnOf(event));
    this.anchor = this.column;
    this.dragging = true;
  }

  onPointerMove(event) {
    if (this.dragging || event.target.tagName === "CANVAS") this.moveTo(this.columnOf(event));
    else this.hideCursor();
    if (this.dragging) this.mark(this.chosenSpan());
  }

  onPointerUp() {
    if (!this.dragging) return;
    this.dragging = false;
    if (this.anchor === this.column) this.clear();
    else this.change({ span: this.chosenSpan() });
  }

  stepAcross(columns, { shiftKey }) {
    const replace = this.anchor !== null;
    this.anchor = shiftKey ? (this.anchor ?? this.column) : null;
    this.moveTo(this.column + columns);
    if (shiftKey) this.change({ span: this.chosenSpan() }, { replace });
  }

  stepDown(lanes) {
    this.lane = this.lanes[this.lanes.indexOf(this.lane) + lanes] ?? this.lane;
    this.lane.canvas.scrollIntoView({ block: "nearest" });
    this.moveTo(this.column);
  }
}
