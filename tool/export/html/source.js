// A function's source, with the samples of each line, as lines for a pane of code.
//
// A source is a path and its lines: texts, and a number wherever the next is not the following
// line. Empty lines, and those far from any sample, are absent.
/* exported SourceCode */
/* global element, format */
"use strict";

const SOURCE_NEARBY = 10; // as in export/html_sources.c

// Words that are keywords in most languages that have them.
const SOURCE_KEYWORDS = `async await break case catch class const continue def do elif else end finally fn for function
  if import in let local new private public return static switch then throw try var void while yield`;
const SOURCE_TOKEN = new RegExp(
  `(?<comment>//.*|/\\*.*?(?:\\*/|$)|(?:^|\\s)# .*)|(?<text>"(?:[^"\\\\]|\\\\.)*"|'(?:[^'\\\\]|\\\\.)*')|` +
    `(?<![\\w$.])(?:${SOURCE_KEYWORDS.split(/\s+/).join("|")})(?![\\w$])`,
  "g",
);

function highlighted(text) {
  const parts = [];
  let done = 0;
  for (const { 0: token, index, groups } of text.matchAll(SOURCE_TOKEN)) {
    const kind = (groups.comment && "comment") || (groups.text && "literal") || "keyword";
    parts.push(text.slice(done, index), element("span", kind, token));
    done = index + token.length;
  }
  return [...parts, text.slice(done)];
}

function indentOf(text) {
  return text.search(/\S|$/);
}

// Java places a method at its first statement, so this looks a little further up for its name.
function signatureLine(name, line, texts) {
  const word = `${name.replace(/\(.*/s, "").split(".").at(-1)}(`;
  const isMethod = name.includes("(");
  return [1, 2, 3].map((up) => line - up).find((number) => isMethod && texts.get(number)?.includes(word)) ?? line;
}

class SourceCode {
  static load(profile) {
    return profile.once("sources", ({ sources }) => new SourceCode(profile, sources));
  }

  constructor(profile, sources) {
    Object.assign(this, { profile, sources, heading: "Line" });
  }

  // What a pane can show: all tiers, and each. Side by side, the panes begin with two tiers.
  choices(slice, index, both) {
    const { frames, categories } = this.profile;
    const tiers = slice.groupFrames(index, (frame) => frames.category[frame]).sort((a, b) => b.total - a.total);
    const each = tiers.map(({ key, total }) => ({
      value: key,
      label: `${categories[key].name} · ${this.profile.amount(total)}`,
    }));
    const all = { value: categories.length, label: "All tiers" };
    if (each.length < 2) return each;
    return both ? [...each, all] : [all, ...each];
  }

  lines(slice, index, choice) {
    const { frames, categories } = this.profile;
    const isChosen = (frame) => choice === categories.length || frames.category[frame] === choice;
    const lineOf = (frame) => `${frames.source[frame]}:${frames.line[frame]}`;
    const groups = slice.groupFrames(index, (frame) => (isChosen(frame) ? lineOf(frame) : null));
    const bySource = new Map();
    for (const { frame, self, total } of groups.sort((a, b) => b.total - a.total)) {
      if (!bySource.has(frames.source[frame])) bySource.set(frames.source[frame], new Map());
      bySource.get(frames.source[frame]).set(frames.line[frame], { self, total });
    }
    const unplaced = bySource.get(-1)?.get(0);
    bySource.delete(-1);
    const setbacks = new Set(slice.setbacks());
    const excerpts = [...bySource].flatMap(([source, counted]) => this.excerpt(index, source, counted, setbacks));
    const elsewhere = [...setbacks].filter((event) => event.function === index).map(({ text, file, line }) =>
      ({ kind: "event", text: format.shortened(line ? `${text}, at ${format.baseName(file)}:${line}` : text) }));
    const lines = [...elsewhere, ...excerpts];
    return unplaced ? [...lines, { ...unplaced, kind: "note", text: "No line is known for this time" }] : lines;
  }

  textsOf(source) {
    const known = this.sources[source];
    if (known.texts) return known.texts;
    known.texts = new Map();
    let number = 1;
    for (const item of known.lines) {
      if (typeof item === "number") number = item;
      else known.texts.set(number++, item);
    }
    return known.texts;
  }

  // `counted` has the samples of some lines of one source. The setbacks that are shown leave their set.
  excerpt(index, source, counted, setbacks) {
    const { path } = this.sources[source];
    const texts = this.textsOf(source);
    const here = [...setbacks].filter((event) => event.file === path);
    const sampled = [...counted.keys()];
    const { name, file, line } = this.profile.functions[index];
    const isDefined = file === path && line > 0 && sampled.every((number) => number >= line);
    const definition = isDefined ? signatureLine(name, line, texts) : null;
    const own = here.filter((event) => event.function === index && event.line >= (definition ?? 1));
    const anchors = [...new Set([...sampled, ...own.map((event) => event.line)])].sort((a, b) => a - b);
    const numbers = texts.size > 0 ? this.around(anchors, definition, texts) : anchors;
    const isFile = !/^([[<?]|\w\w+:)/.test(path);
    const lack = isFile ? " was not found; export with --source-path FOLDER" : " has no text in the recording";
    const lines = [{ kind: "file", text: `${format.shortened(path)}${texts.size > 0 ? "" : lack}` }];
    numbers.forEach((number, i) => {
      if (i > 0 && texts.size > 0 && number > numbers[i - 1] + 1) lines.push({ kind: "note", text: "…" });
      lines.push({ ...counted.get(number), place: number, text: highlighted(texts.get(number) ?? "") });
      for (const event of here.filter((other) => other.line === number)) {
        const owner = event.function === index ? "" : `, in ${event.name}`;
        lines.push({ kind: "event", text: format.shortened(`↑ ${event.text}${owner}`) });
        setbacks.delete(event);
      }
    });
    return lines;
  }

  // The numbers of the lines near the anchors, from the definition to where indentation ends it.
  around(anchors, definition, texts) {
    const numbers = [];
    for (const anchor of definition ? [definition, ...anchors] : anchors) {
      const first = Math.max(anchor - SOURCE_NEARBY, (numbers.at(-1) ?? 0) + 1, definition ?? 1);
      for (let number = first; number <= anchor + SOURCE_NEARBY; number++) numbers.push(number);
    }
    const depth = texts.has(definition) ? indentOf(texts.get(definition)) : -1;
    const mayEnd = /^\s*}/.test(texts.get(anchors.at(-1))) ? anchors.at(-1) : anchors.at(-1) + 1;
    const isEnd = (number) => number >= mayEnd && texts.has(number) && indentOf(texts.get(number)) <= depth;
    const end = numbers.findIndex(isEnd);
    const last = end >= 0 ? end : numbers.findLastIndex((number) => texts.has(number) || number === anchors.at(-1));
    return numbers.slice(0, last + 1);
  }
}
