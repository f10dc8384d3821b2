// What the page shows is kept in its address, so that Back, Forward, a reload and a link all work.
/* exported Address */
"use strict";

// Each kind of value reads a text, which is null if the address has none, and prints one.
const FIELD = {
  flag: { read: (text) => text !== null, print: (value) => (value ? "1" : "") },
  text: { read: (text) => text ?? "", print: (value) => value },
  choice: (...choices) => ({
    read: (text) => (choices.includes(text) ? text : choices[0]),
    print: (value) => (value === choices[0] ? "" : value),
  }),
  index: (count) => ({
    read: (text) => (/^\d+$/.test(text) && Number(text) < count ? Number(text) : null),
    print: (value) => `${value ?? ""}`,
  }),
  path: (count) => ({
    read: (text) => (/^\d+(\.\d+)*$/.test(text) ? text.split(".").map(Number).filter((index) => index < count) : []),
    print: (value) => value.join("."),
  }),
  // In microseconds.
  span: {
    read: (text) => (/^\d+-\d+$/.test(text) ? text.split("-").map((time) => time * 1000).sort((a, b) => a - b) : null),
    print: (value) => value?.map((time) => Math.round(time / 1000)).join("-") ?? "",
  },
};

class Address {
  constructor(profile) {
    const functions = profile.functions.length;
    this.fields = Object.entries({
      frames: FIELD.choice(...profile.views),
      alone: FIELD.flag, // without the base
      thread: FIELD.index(profile.threads.length),
      span: FIELD.span,
      search: FIELD.text,
      sort: FIELD.choice("self", "total", "name"),
      function: FIELD.index(functions),
      inverted: FIELD.flag,
      merged: FIELD.index(functions),
      zoom: FIELD.path(functions),
      invertedZoom: FIELD.path(functions),
      code: FIELD.choice("source", "disassembly"),
      both: FIELD.flag,
      left: FIELD.index(Infinity), // the category or the listing in each pane of code
      right: FIELD.index(Infinity),
      expand: FIELD.choice("", "flame", "code"),
    });
  }

  parse(hash) {
    const given = new URLSearchParams(hash.slice(1));
    return Object.fromEntries(this.fields.map(([name, { read }]) => [name, read(given.get(name))]));
  }

  format(state) {
    const pairs = this.fields.map(([name, { print }]) => [name, print(state[name])]);
    return `#${new URLSearchParams(pairs.filter(([, text]) => text))}`;
  }

  // With `replace`, Back skips the state before this one.
  store(state, replace) {
    const hash = this.format(state);
    if (hash === (location.hash || "#")) return;
    try {
      history[replace ? "replaceState" : "pushState"](null, "", hash);
    } catch (error) {
      // Browsers refuse this in a sandboxed frame, and when a held key repeats it too often.
      if (error.name !== "SecurityError") throw error;
    }
  }
}
