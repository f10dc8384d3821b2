// The table of functions. A function's tiers share one row, and only the rows in view are made.
/* exported FunctionTable, changeCell, nameCell, shareCell */
/* global byId, element, format, onKeys */
"use strict";

const TABLE_ROW = 22; // as in style.css

function shareCell(profile, weight, whole) {
  const cell = element("span", "number", weight ? format.percent(weight, whole) : "");
  cell.title = profile.amount(weight);
  return cell;
}

function changeCell(profile, slice, now, old) {
  const verdict = slice.verdict(now, old);
  const cell = element("span", `number ${verdict}`, format.signed(now - old, (size) => profile.amount(size)));
  cell.title = `${profile.amount(old)} → ${profile.amount(now)}: ${verdict}`;
  return cell;
}

function nameCell(profile, index) {
  const name = format.shortened(profile.functions[index].name);
  const place = element("span", "place", format.shortened(profile.place(index, true)));
  const cell = element("span", "function", element("span", "name", format.unqualified(name)), place);
  cell.title = `${name}\n${format.shortened(profile.place(index))}`;
  return cell;
}

class FunctionTable {
  constructor(profile, change) {
    Object.assign(this, { profile, change, box: byId("functions"), body: byId("function-rows"), rows: [] });
    this.sorters = ["self", "total", "name"].map((sort) => {
      const button = element("button", sort === "name" ? "function" : "number");
      button.dataset.sort = sort;
      button.addEventListener("click", () => change({ sort }));
      return button;
    });
    this.extraHeading = element("span");
    byId("sorters").append(this.sorters[0], this.sorters[1], this.extraHeading, this.sorters[2]);

    const step = (rows) => () => this.choose(Math.max(0, Math.min(this.rows.length - 1, this.place() + rows)), true);
    onKeys(this.box, {
      ArrowUp: step(-1),
      ArrowDown: step(1),
      PageUp: step(-10),
      PageDown: step(10),
      Home: step(-Infinity),
      End: step(Infinity),
    });
    this.box.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.box);
  }

  // Finds the rows. When they change, the table goes back to its top.
  arrange(slice, sort, matches) {
    if (slice === this.slice && sort === this.sort && matches === this.matches) return;
    Object.assign(this, { slice, sort, matches });
    const now = slice.functions();
    const old = slice.old?.functions();
    const size = (column) => (old ? now[column].map((weight, i) => Math.abs(weight - old[column][i])) : now[column]);
    const [self, total] = [size("self"), size("total")];
    const { functions } = this.profile;
    const compare = {
      self: (a, b) => self[b] - self[a] || total[b] - total[a],
      total: (a, b) => total[b] - total[a] || self[b] - self[a],
      name: (a, b) => (functions[a].name > functions[b].name) - (functions[a].name < functions[b].name),
    }[sort];
    const isShown = (i) => (now.total[i] > 0 || old?.total[i] > 0) && (!matches || matches[i]);
    this.rows = [...functions.keys()].filter(isShown).sort(compare);
    this.tiers = new Map();
    this.body.style.height = `${this.rows.length * TABLE_ROW}px`;
    this.box.scrollTop = 0;

    (old ? ["Δ Self", "Δ Total", "Function"] : ["Self", "Total", "Function"]).forEach((label, i) => {
      this.sorters[i].textContent = label;
      this.sorters[i].ariaPressed = this.sorters[i].dataset.sort === sort;
    });
    Object.assign(this.extraHeading, { textContent: old ? "Old self" : "Tiers", className: old ? "number" : "tiers" });
    byId("functions-panel").classList.toggle("comparing", Boolean(old));
    const found = matches ? ` found, in ${format.percent(slice.within(matches), slice.weight)} of the samples` : "";
    byId("matches").textContent = `${format.whole.format(this.rows.length)}${found}`;
  }

  show(selected) {
    this.selected = selected;
    this.draw();
  }

  place() {
    return this.rows.indexOf(this.selected);
  }

  choose(place, replace) {
    if (place in this.rows) this.change({ function: this.rows[place] }, { replace, reveal: "anywhere" });
  }

  // To the next or the previous result, round and round.
  cycle(step) {
    const place = this.place();
    const from = place < 0 && step < 0 ? 0 : place;
    this.choose((from + step + this.rows.length) % this.rows.length, false);
  }

  reveal() {
    const top = this.place() * TABLE_ROW;
    if (top < 0) return;
    this.box.scrollTop = Math.max(top + TABLE_ROW - this.box.clientHeight, Math.min(top, this.box.scrollTop));
    this.draw();
  }

  draw() {
    if (!this.slice) return;
    const first = Math.floor(this.box.scrollTop / TABLE_ROW);
    const shown = this.rows.slice(first, first + Math.ceil(this.box.clientHeight / TABLE_ROW) + 1);
    if (!this.slice.old && !shown.every((index) => this.tiers.has(index))) {
      // Finding tiers takes a pass over all calls, so it is done for the rows nearby too.
      const near = this.rows.slice(Math.max(0, first - 100), first + shown.length + 100);
      this.tiers = new Map(this.slice.tiers(near).map((tiers, i) => [near[i], tiers]));
    }
    this.body.style.paddingTop = `${first * TABLE_ROW}px`;
    this.body.replaceChildren(...shown.map((index, i) => this.makeRow(index, first + i)));
    this.box.setAttribute("aria-activedescendant", `function-${this.selected}`);
  }

  makeRow(index, place) {
    const { profile, slice } = this;
    const now = slice.functions();
    const old = slice.old?.functions();
    const cells = ["self", "total"].map((column) =>
      old
        ? changeCell(profile, slice, now[column][index], old[column][index])
        : shareCell(profile, now[column][index], slice.weight));
    const extra = old ? element("span", "number", profile.amount(old.self[index])) : this.makeTiers(index);
    const row = element("div", "row", ...cells, extra, nameCell(profile, index));
    Object.assign(row, { id: `function-${index}`, role: "option", ariaSelected: index === this.selected });
    row.addEventListener("click", () => this.choose(place, false));
    return row;
  }

  // A bar that shows how the function's own time divides among its tiers; if it has none, its total.
  makeTiers(index) {
    const { self, total } = this.tiers.get(index);
    const weights = self.some(Boolean) ? self : total;
    const sum = weights.reduce((a, b) => a + b, 0);
    const bar = element("span", "tiers stack");
    const names = [];
    weights.forEach((weight, i) => {
      if (weight === 0) return;
      const { name, color } = this.profile.categories[i];
      const part = element("span");
      part.style.width = `${(100 * weight) / sum}%`;
      part.style.background = `var(--${color})`;
      bar.append(part);
      names.push(`${format.percent(weight, sum)} ${name}`);
    });
    return Object.assign(bar, { role: "img", title: names.join("\n") });
  }
}
