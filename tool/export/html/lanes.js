// The rows of the timeline. Each has a name, a summary and a height, draws itself, and describes
// the span of time under the cursor.
/* exported AxisLane, SampleLane, EventLane, TrackLane */
/* global cssValue, firstAtLeast, format, swatch */
"use strict";

class AxisLane {
  constructor(profile) {
    Object.assign(this, { profile, name: "", summary: "", height: 18 });
  }

  draw(context, width) {
    const { duration } = this.profile;
    const least = (duration * 90) / width;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((factor) => power * factor >= least);
    context.fillStyle = cssValue("quiet");
    for (let time = 0; time < duration; time += step) {
      const x = Math.round((time / duration) * width);
      context.fillRect(x, 10, 1, this.height);
      if (x + 50 < width) context.fillText(format.time(time), x + 4, 9);
    }
  }

  describe() {
    return [];
  }
}

// Bars stacked by category. Subclasses give `times`, and `categoryAt`, which is -1 to leave one out.
class BarLane {
  countByTier(start, end) {
    const counts = this.profile.categories.map(() => 0);
    const last = firstAtLeast(this.times, end);
    for (let i = firstAtLeast(this.times, start); i < last; i++) {
      const category = this.categoryAt(i);
      if (category >= 0) counts[category]++;
    }
    return counts;
  }

  draw(context, width, columns) {
    const span = this.profile.duration / columns;
    const colors = this.profile.categories.map((category) => cssValue(category.color));
    const bars = Array.from({ length: columns }, (_, i) => this.countByTier(i * span, (i + 1) * span));
    const sums = bars.map((counts) => counts.reduce((a, b) => a + b, 0));
    const most = Math.max(...sums);
    bars.forEach((counts, i) => {
      if (sums[i] === 0) return;
      const left = Math.round((i * width) / columns);
      const right = Math.round(((i + 1) * width) / columns);
      const height = Math.max(5, ((this.height - 3) * sums[i]) / most); // one event stays visible
      let top = this.height;
      counts.forEach((count, category) => {
        const part = (height * count) / sums[i];
        top -= part;
        context.fillStyle = colors[category];
        context.fillRect(left, top, right - left, part);
      });
    });
  }
}

class SampleLane extends BarLane {
  constructor(profile) {
    super();
    Object.assign(this, { profile, name: "Samples", height: 52, thread: -1 });
    this.times = profile.samples.time;
    this.summary = format.compact.format(this.times.length);
  }

  categoryAt(i) {
    const { samples } = this.profile;
    if (this.thread >= 0 && samples.thread[i] !== this.thread) return -1;
    return this.profile.categoryOf(samples.stack[i]);
  }

  describe(start, end) {
    return this.countByTier(start, end).flatMap((count, i) => {
      const category = this.profile.categories[i];
      return count ? [[swatch(category), `${category.name}: ${format.count(count, "sample")}`]] : [];
    });
  }
}

// The compilations, the moves or the unloads.
class EventLane extends BarLane {
  constructor(profile, type, name) {
    super();
    Object.assign(this, { profile, name, height: 22 });
    this.rows = [...profile.events.type.keys()].filter((row) => profile.events.type[row] === type);
    this.times = this.rows.map((row) => profile.events.time[row]);
    this.summary = format.compact.format(this.rows.length);
  }

  categoryAt(i) {
    return this.profile.events.category[this.rows[i]];
  }

  describe(start, end) {
    const { events, categories, functions } = this.profile;
    const first = firstAtLeast(this.times, start);
    const count = firstAtLeast(this.times, end) - first;
    const lines = this.rows.slice(first, first + Math.min(count, 8)).map((row) => {
      const category = categories[events.category[row]];
      const name = format.shortened(functions[events.function[row]]);
      return [swatch(category), `${name} · ${category.name} · ${format.count(events.size[row], "byte")}`];
    });
    if (count > lines.length) lines.push(`and ${count - lines.length} more`);
    return lines;
  }
}

// A counter. Each value holds until the next.
class TrackLane {
  constructor(profile, track) {
    Object.assign(this, { profile, track, name: track.name, height: 28 });
    this.low = track.value.reduce((a, b) => Math.min(a, b), Infinity);
    this.high = track.value.reduce((a, b) => Math.max(a, b), -Infinity);
    this.summary = this.withUnit(format.compact.format(this.high));
  }

  withUnit(number) {
    const { unit, rate } = this.track;
    return `${number}${unit ? " " : ""}${unit}${rate ? "/s" : ""}`;
  }

  draw(context, width) {
    const { time, value } = this.track;
    const floor = Math.min(0, this.low);
    const extent = Math.max(0, this.high) - floor || 1;
    const xOf = (moment) => (moment / this.profile.duration) * width;
    const yOf = (level) => this.height - 1 - ((level - floor) / extent) * (this.height - 5);
    context.beginPath();
    value.forEach((level, i) => {
      context.lineTo(xOf(time[i]), yOf(level));
      context.lineTo(xOf(time[i + 1] ?? this.profile.duration), yOf(level));
    });
    context.strokeStyle = cssValue("accent");
    context.stroke();
    context.lineTo(width, this.height);
    context.lineTo(xOf(time[0]), this.height);
    context.fillStyle = cssValue("tint");
    context.fill();
  }

  describe(start, end) {
    const { time, value, origin } = this.track;
    const i = firstAtLeast(time, end) - 1;
    return i < 0 ? [] : [this.withUnit(format.precise.format(value[i])), origin];
  }
}
