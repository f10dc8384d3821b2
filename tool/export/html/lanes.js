// The rows of the timeline. Each has a name, a summary and a height, draws itself, and describes
// the span of time under the cursor.
//
// `changes` is a table of compilations, moves and unloads: time, type, category, size, and either a
// name in `changed`, or -1 and a count. A track is a counter, whose values each hold until the next.
/* exported AxisLane, SampleLane, markLanes, trackLanes */
/* global EVENT_KINDS, cssValue, firstAtLeast, format, inSpan, swatch, weigh */
"use strict";

const LANE_MOST_MARKS = 8; // in a tooltip

class AxisLane {
  constructor(profile) {
    Object.assign(this, { profile, name: "", summary: "", height: 16 });
  }

  draw(context, width) {
    const { duration } = this.profile;
    const least = (duration * 90) / width;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((factor) => power * factor >= least);
    context.fillStyle = cssValue("quiet");
    for (let time = 0; time < duration; time += step) {
      const x = Math.round((time / duration) * width);
      context.fillRect(x, 8, 1, this.height);
      if (x + 50 < width) context.fillText(format.time(time, 4), x + 4, 8);
    }
  }

  describe() {
    return [];
  }
}

// Stacked bars. Subclasses give `sums`, the size of each of the `parts` in a span of time.
class BarLane {
  draw(context, width, columns) {
    const span = this.profile.duration / columns;
    const colors = this.parts.map((part) => cssValue(part.color));
    const bars = Array.from({ length: columns }, (_, i) => this.sums(i * span, (i + 1) * span));
    const sizes = bars.map((sums) => sums.reduce((a, b) => a + b, 0));
    // A spike is cut off, since it would flatten all the rest.
    const sorted = sizes.filter(Boolean).sort((a, b) => a - b);
    const most = Math.min(sorted.at(-1), 2 * sorted[Math.floor(0.97 * sorted.length)]);
    bars.forEach((sums, i) => {
      if (sizes[i] === 0) return;
      const left = Math.round((i * width) / columns);
      const right = Math.round(((i + 1) * width) / columns);
      const height = Math.max(4, (this.height - 3) * Math.min(1, sizes[i] / most)); // one mark stays visible
      let top = this.height;
      for (let part = sums.length - 1; part >= 0; part--) {
        if (sums[part] === 0) continue;
        const size = (height * sums[part]) / sizes[i];
        top -= size;
        context.fillStyle = colors[part];
        context.fillRect(left, top, right - left, size);
      }
    });
  }
}

// Its `samples` are set from outside.
class SampleLane extends BarLane {
  constructor(profile) {
    super();
    Object.assign(this, { profile, parts: profile.parts, name: "Samples", summary: "", height: 40 });
  }

  sums(start, end) {
    return weigh(inSpan(this.samples, [start, end]), "part", this.parts.length);
  }

  describe(start, end) {
    return [...this.sums(start, end)].flatMap((weight, i) => {
      const { name, color } = this.parts[i];
      return weight ? [[swatch(color), `${format.shortened(name)}: ${this.profile.amount(weight)}`]] : [];
    });
  }
}

// Each mark has a time, a count, one of the parts, and a text or null.
class MarkLane extends BarLane {
  constructor(profile, name, parts, marks) {
    super();
    Object.assign(this, { profile, name, parts, height: 17, marks: marks.sort((a, b) => a.time - b.time) });
    this.times = marks.map((mark) => mark.time);
    this.summary = format.compact.format(marks.reduce((sum, mark) => sum + mark.count, 0));
  }

  within(start, end) {
    return this.marks.slice(firstAtLeast(this.times, start), firstAtLeast(this.times, end));
  }

  sums(start, end) {
    const sums = new Float64Array(this.parts.length);
    for (const { part, count } of this.within(start, end)) sums[part] += count;
    return sums;
  }

  describe(start, end) {
    const marks = this.within(start, end);
    const named = marks.filter((mark) => mark.text !== null).slice(0, LANE_MOST_MARKS);
    const lines = named.map(({ part, text }) => [swatch(this.parts[part].color), text]);
    const [all, shown] = [marks, named].map((some) => some.reduce((sum, mark) => sum + mark.count, 0));
    if (all > shown) lines.push(`${format.whole.format(all - shown)} ${shown ? "more" : "without samples"}`);
    return lines;
  }
}

function changeLanes(profile) {
  const { changes, changed, categories } = profile;
  const marks = [[], [], []];
  changes.time.forEach((time, i) => {
    const part = changes.category[i];
    const name = changed[changes.name[i]];
    const text = name === undefined
      ? null
      : `${format.shortened(name)} · ${categories[part].name} · ${format.count(changes.size[i], "byte")}`;
    marks[changes.type[i]].push({ time, part, text, count: changes.count[i] });
  });
  const names = ["Code added", "Code moved", "Code removed"];
  return names.map((name, type) => new MarkLane(profile, name, categories, marks[type]));
}

function eventLane(profile, kind) {
  const marks = profile.events.filter((event) => event.kind === kind).map((event) => {
    const { time, count, name, file, line, reason, duration } = event;
    const place = line && `${format.baseName(file)}:${line}`;
    const parts = [name, place, reason, count > 1 && format.count(count, "time"), duration && format.time(duration)];
    const text = name === undefined ? null : format.shortened(parts.filter(Boolean).join(" · "));
    return { time, count, text, part: 0 };
  });
  return new MarkLane(profile, kind.name, [kind], marks);
}

function markLanes(profile) {
  const [compilations, ...setbacks] = EVENT_KINDS.map((kind) => eventLane(profile, kind));
  return [...setbacks, ...changeLanes(profile), compilations].filter((lane) => lane.marks.length > 0);
}

const NANOSECONDS_IN = new Map([
  ...["s", "seconds"].map((unit) => [unit, 1e9]),
  ...["ms", "milliseconds"].map((unit) => [unit, 1e6]),
  ...["us", "µs", "microseconds"].map((unit) => [unit, 1e3]),
  ...["ns", "nanoseconds"].map((unit) => [unit, 1]),
]);

// A gauge is drawn as its level, beside its peak. Others are drawn as a rate, beside their total.
class TrackLane {
  constructor(profile, track) {
    const name = track.kind === "distribution" ? `${track.name} (count)` : track.name;
    Object.assign(this, { profile, track, name, height: 17 });
    this.low = track.value.reduce((a, b) => Math.min(a, b), Infinity);
    this.high = track.value.reduce((a, b) => Math.max(a, b), -Infinity);
    this.summary = this.withUnit(track.total ?? this.high, format.compact);
  }

  withUnit(number, style) {
    const { unit } = this.track;
    if (NANOSECONDS_IN.has(unit)) return format.time(number * NANOSECONDS_IN.get(unit));
    return `${style.format(number)}${unit ? " " : ""}${unit}`;
  }

  draw(context, width) {
    const { time, value } = this.track;
    const floor = Math.min(0, this.low);
    const extent = Math.max(0, this.high) - floor || 1;
    const xOf = (moment) => (moment / this.profile.duration) * width;
    const yOf = (level) => this.height - 1 - ((level - floor) / extent) * (this.height - 4);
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
    const { time, value, origin, kind } = this.track;
    const i = firstAtLeast(time, end) - 1;
    return i < 0 ? [] : [`${this.withUnit(value[i], format.precise)}${kind === "gauge" ? "" : " a second"}`, origin];
  }
}

// The counts of distributions go after the others, and last the counters that never change.
function trackLanes(profile) {
  const rank = ({ low, high, track }) => (low === high ? 2 : Number(track.kind === "distribution"));
  return profile.tracks.map((track) => new TrackLane(profile, track)).sort((a, b) => rank(a) - rank(b));
}
