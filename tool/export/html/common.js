// What every part of the page uses. Names are untrusted, so text enters the page only as text nodes.
/* exported byId, element, swatch, cssValue, prepareCanvas, format, tooltip, firstAtLeast */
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

function swatch(category) {
  const made = element("span", "swatch");
  made.style.background = `var(--${category.color})`;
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
    return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
  },

  time(microseconds) {
    if (microseconds >= 1e6) return `${Number((microseconds / 1e6).toFixed(3))} s`;
    return `${Number((microseconds / 1e3).toPrecision(4))} ms`;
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
