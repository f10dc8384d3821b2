// Deoptimisations and the like, for the timeline and for the lines of source.
//
// `events` is a table with a row for equal events at about one time: kind, function or -1, line,
// count and duration, and a name, reason and file in `eventTexts`. A name of -1 has only a count.
/* exported EVENT_KINDS, readEvents, groupEvents */
/* global format */
"use strict";

// In the order of enum jitscope_compiler_event_kind.
const EVENT_KINDS = [
  { noun: "compilation", name: "Compilations", color: "compiler" },
  { noun: "failed compilation", name: "Failed compilations", color: "orange", isSetback: true },
  { noun: "deoptimisation", name: "Deoptimisations", color: "slower", isSetback: true },
  { noun: "bailout", name: "Bailouts", color: "orange", isSetback: true },
  { noun: "invalidation", name: "Invalidations", color: "magenta", isSetback: true },
];

function readEvents({ events, eventTexts }) {
  return events.time.map((time, i) => ({
    time,
    kind: EVENT_KINDS[events.kind[i]],
    ...Object.fromEntries(["function", "line", "count", "duration"].map((column) => [column, events[column][i]])),
    ...Object.fromEntries(["name", "reason", "file"].map((column) => [column, eventTexts[events[column][i]]])),
  }));
}

// The setbacks in a span of time, or in all: one for each function, place, kind and reason, with a text.
function groupEvents(events, span) {
  const groups = new Map();
  for (const event of events) {
    if (!event.kind.isSetback || event.name === undefined) continue;
    if (span && (event.time < span[0] || event.time >= span[1])) continue;
    const key = JSON.stringify([event.function, event.name, event.file, event.line, event.kind.noun, event.reason]);
    if (groups.has(key)) groups.get(key).count += event.count;
    else groups.set(key, { ...event });
  }
  const textOf = ({ count, kind, reason }) => `${format.count(count, kind.noun)}${reason ? `: ${reason}` : ""}`;
  return [...groups.values()].sort((a, b) => b.count - a.count).map((group) => ({ ...group, text: textOf(group) }));
}
