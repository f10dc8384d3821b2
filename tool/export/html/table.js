// The table of functions. A function's tiers share one row.
/* exported FunctionTable */
/* global byId, element, format */
"use strict";

const TABLE_PAGE = 100;

class FunctionTable {
  // onOpen gets the index of a function whose code should be shown.
  constructor(profile, onOpen) {
    Object.assign(this, { profile, onOpen, body: byId("functions").tBodies[0] });
    Object.assign(this, { order: "self", matches: null, current: -1 });
    this.sorters = byId("functions").querySelectorAll("th button");
    for (const button of this.sorters) {
      button.addEventListener("click", () => {
        this.order = button.dataset.sort;
        this.refill();
      });
    }
    byId("more").addEventListener("click", () => this.addPage());
    this.body.addEventListener("keydown", (event) => this.onKey(event));
  }

  show(slice) {
    this.samples = slice.count;
    this.all = slice.functionRows();
    this.refill();
  }

  refill() {
    const compare = {
      self: (a, b) => b.self - a.self || b.total - a.total,
      total: (a, b) => b.total - a.total || b.self - a.self,
      name: (a, b) => (a.name > b.name) - (a.name < b.name),
    }[this.order];
    this.rows = this.all.filter((row) => !this.matches || this.matches[row.index]).sort(compare);
    const direction = this.order === "name" ? "ascending" : "descending";
    for (const button of this.sorters) {
      button.parentNode.ariaSort = button.dataset.sort === this.order ? direction : null;
    }
    byId("function-count").textContent = format.whole.format(this.rows.length);
    this.body.replaceChildren();
    this.addPage();
    this.mark(this.current);
  }

  addPage() {
    const shown = this.body.rows.length;
    this.body.append(...this.rows.slice(shown, shown + TABLE_PAGE).map((row) => this.makeRow(row)));
    byId("more").hidden = this.body.rows.length === this.rows.length;
  }

  makeRow(row) {
    const share = (count) => {
      const cell = element("td", "number", format.percent(count, this.samples));
      cell.title = format.count(count, "sample");
      return cell;
    };
    const name = element("td", "", format.shortened(row.name));
    name.title = name.textContent;
    const made = element("tr", "", share(row.self), share(row.total), element("td", "", this.makeTiers(row)), name);
    made.tabIndex = -1;
    made.addEventListener("click", () => this.onOpen(row.index));
    return made;
  }

  // A bar that shows how the function's own samples divide among its tiers.
  makeTiers(row) {
    const bar = element("div", "stack");
    const names = [];
    row.tiers.forEach((count, i) => {
      const { name, color } = this.profile.categories[i];
      const part = element("span");
      part.style.flexGrow = row.self ? count : 1;
      part.style.background = `var(--${color})`;
      bar.append(part);
      names.push(`${name}: ${format.count(count, "sample")}`);
    });
    bar.role = "img";
    bar.title = names.join("\n");
    return bar;
  }

  // Marks a function's row, and makes it the one that Tab stops at.
  mark(index) {
    this.current = index;
    const place = this.rows.findIndex((row) => row.index === index);
    const stop = this.body.rows[place] ?? this.body.rows[0];
    [...this.body.rows].forEach((line, i) => {
      line.ariaCurrent = i === place ? "true" : null;
      line.tabIndex = line === stop ? 0 : -1;
    });
  }

  onKey(event) {
    const line = event.target;
    const next = { ArrowUp: line.previousSibling, ArrowDown: line.nextSibling, Enter: line }[event.key];
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.click();
  }
}
