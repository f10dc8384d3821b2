// What every part of the page uses. Names are untrusted, so text enters the page only as text nodes.
/* exported byId, element, swatch, cssValue, prepareCanvas, onKeys, format, tooltip, firstAtLeast */
"use strict";

function byId(id) {
  return document.getElementById(id);
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function swatch(color) {
  const made = element("span", "swatch");
  made.style.background = `var(--${color})`;
  return made;
}

function cssValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

// Clears a canvas and gives it a size in CSS pixels, sharp on any display.
function prepareCanvas(canvas, width, height) {
  const ratio = window.devicePixelRatio;
  canvas.width = Math.round(width * ratio);
  canvas.height = Math.round(height * ratio);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  context.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  context.textBaseline = "middle";
  return context;
}

// Calls the action for each key that has one, unless the key is part of the browser's shortcuts.
function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key](event);
  });
}

// The index of the first item that is not below `value`, in a sorted array.
function firstAtLeast(sorted, value) {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

const format = {
  whole: new Intl.NumberFormat("en"),
  compact: new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }),
  precise: new Intl.NumberFormat("en", { maximumSignificantDigits: 6 }),

  count(number, noun) {
    return `${format.whole.format(number)} ${noun}${number === 1 ? "" : "s"}`;
  },

  percent(part, whole) {
    const share = whole ? (100 * part) / whole : 0;
    if (share > 0 && share < 0.005) return "<0.01%";
    return `${share.toFixed(share > 0 && share < 0.095 ? 2 : 1)}%`;
  },

  time(nanoseconds, digits = 3) {
    const units = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
    const [size, unit] = units.find(([least]) => Math.abs(nanoseconds) >= least) ?? [1, nanoseconds ? "ns" : "s"];
    return `${Number((nanoseconds / size).toPrecision(digits))} ${unit}`;
  },

  signed(number, show) {
    return `${["−", "", "+"][Math.sign(number) + 1]}${show(Math.abs(number))}`;
  },

  baseName(path) {
    return path.slice(path.lastIndexOf("/") + 1);
  },

  // A method's name without its package.
  unqualified(name) {
    return name.replace(/^(?:[a-z]\w*\.)+(?=[A-Z][\w$]*\.)/, "");
  },

  shortened(text) {
    return text.length > 300 ? `${text.slice(0, 300)}…` : text;
  },
};

const tooltip = {
  // Each line is a text, or an array of texts and elements.
  show(x, y, lines) {
    const box = byId("tooltip");
    box.replaceChildren(...lines.map((line) => element("div", "", ...[line].flat())));
    box.hidden = false;
    box.style.left = "0";
    const left = Math.min(x + 14, document.documentElement.clientWidth - box.offsetWidth - 8);
    const fitsBelow = y + 18 + box.offsetHeight < window.innerHeight;
    box.style.left = `${Math.max(0, left)}px`;
    box.style.top = `${fitsBelow ? y + 18 : y - 10 - box.offsetHeight}px`;
  },

  hide() {
    byId("tooltip").hidden = true;
  },
};
