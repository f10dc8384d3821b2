// The timeline: its lanes, its cursor and the selection of a span of time.
/* exported Timeline */
/* global AxisLane, EventLane, SampleLane, TrackLane, byId, element, format, prepareCanvas, tooltip */
"use strict";

class Timeline {
  // onSelect gets [start, end], or null for all the time.
  constructor(profile, onSelect) {
    Object.assign(this, { profile, onSelect, box: byId("timeline"), column: 0, anchor: null });
    this.samples = new SampleLane(profile);
    const events = ["Compiled", "Moved", "Unloaded"]
      .map((name, type) => new EventLane(profile, type, name))
      .filter((lane) => lane.rows.length > 0);
    // Counters that never change go last.
    const tracks = profile.tracks
      .map((track) => new TrackLane(profile, track))
      .sort((a, b) => (a.low === a.high) - (b.low === b.high));
    const fixed = [new AxisLane(profile), this.samples, ...events];
    for (const lane of fixed) byId("lanes").append(this.makeRow(lane));
    for (const lane of tracks) byId("tracks").append(this.makeRow(lane));
    this.lanes = [...fixed, ...tracks];
    this.lane = this.samples;

    this.box.addEventListener("pointerdown", (event) => this.onPointerDown(event));
    this.box.addEventListener("pointermove", (event) => this.onPointerMove(event));
    this.box.addEventListener("pointerup", () => this.onPointerUp());
    this.box.addEventListener("pointercancel", () => this.onPointerUp());
    this.box.addEventListener("pointerleave", () => this.hideCursor());
    this.box.addEventListener("blur", () => this.hideCursor());
    this.box.addEventListener("keydown", (event) => this.onKey(event));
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

  draw() {
    const width = Math.max(1, byId("overlay").clientWidth);
    // With too few samples in each, columns would show the sampling and not the program.
    this.columns = Math.ceil(Math.min(width / 3, Math.max(50, this.profile.samples.time.length / 12)));
    for (const lane of this.lanes) {
      lane.draw(prepareCanvas(lane.canvas, width, lane.height), width, this.columns);
    }
  }

  showThread(thread) {
    this.samples.thread = thread;
    this.draw();
  }

  timeOf(column) {
    return (column * this.profile.duration) / this.columns;
  }

  moveTo(column) {
    this.column = Math.max(0, Math.min(this.columns - 1, column));
    const share = (this.column + 0.5) / this.columns;
    byId("cursor").hidden = false;
    byId("cursor").style.left = `${100 * share}%`;
    const start = this.timeOf(this.column);
    const heading = `${format.shortened(this.lane.name || "Time")} at ${format.time(start)}`;
    const place = this.lane.canvas.getBoundingClientRect();
    const lines = this.lane.describe(start, this.timeOf(this.column + 1));
    tooltip.show(place.left + share * place.width, place.bottom - 12, [heading, ...lines]);
  }

  hideCursor() {
    byId("cursor").hidden = true;
    tooltip.hide();
  }

  // Marks the columns from the anchor to the cursor, and gives their span of time.
  markSelection() {
    const first = Math.min(this.anchor, this.column);
    const end = Math.max(this.anchor, this.column) + 1;
    const mark = byId("selection");
    mark.hidden = false;
    mark.style.left = `${(100 * first) / this.columns}%`;
    mark.style.width = `${(100 * (end - first)) / this.columns}%`;
    return [this.timeOf(first), this.timeOf(end)];
  }

  clearSelection() {
    this.anchor = null;
    byId("selection").hidden = true;
    this.onSelect(null);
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
    if (this.dragging) this.markSelection();
  }

  onPointerUp() {
    if (!this.dragging) return;
    this.dragging = false;
    if (this.anchor === this.column) this.clearSelection();
    else this.onSelect(this.markSelection());
  }

  onKey(event) {
    const step = Math.ceil(this.columns / 100);
    const across = { ArrowLeft: -step, ArrowRight: step, Home: -this.columns, End: this.columns }[event.key];
    const down = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (across) {
      this.anchor = event.shiftKey ? (this.anchor ?? this.column) : null;
      this.moveTo(this.column + across);
      if (event.shiftKey) this.onSelect(this.markSelection());
    } else if (down) {
      this.lane = this.lanes[this.lanes.indexOf(this.lane) + down] ?? this.lane;
      this.lane.canvas.scrollIntoView({ block: "nearest" });
      this.moveTo(this.column);
    } else if (event.key === "Escape") {
      this.clearSelection();
    } else {
      return;
    }
    event.preventDefault();
  }
}
