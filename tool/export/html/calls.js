// The callers or the callees of the selected function, with their shares of its total.
/* exported CallList */
/* global byId, changeCell, element, format, nameCell, onKeys, shareCell */
"use strict";

const CALLS_MOST_ROWS = 200;

class CallList {
  // `id` is "callers" or "callees".
  constructor(profile, change, id) {
    Object.assign(this, { profile, change, id, box: byId(id), rows: [], current: 0 });
    onKeys(this.box, {
      ArrowUp: () => this.moveTo(this.current - 1),
      ArrowDown: () => this.moveTo(this.current + 1),
      Enter: () => this.choose(this.current),
    });
  }

  show(slice, selected) {
    if (slice === this.slice && selected === this.selected) return;
    Object.assign(this, { slice, selected });
    const [now, old] = [slice, slice.old].map((side) => side?.neighbours(selected, this.id === "callers"));
    const size = old ? now.map((weight, i) => Math.abs(weight - old[i])) : now;
    const all = [...now.keys()].filter((i) => now[i] > 0 || old?.[i] > 0).sort((a, b) => size[b] - size[a]);
    this.rows = all.slice(0, CALLS_MOST_ROWS);
    const rest = all.length - this.rows.length;
    const note = rest ? `and ${format.whole.format(rest)} more` : "None in these samples";
    this.box.replaceChildren(...this.rows.map((index, place) => this.makeRow(index, place, now[index], old?.[index])));
    if (rest || all.length === 0) this.box.append(element("p", "", note));
    this.current = 0;
    this.mark();
    this.box.scrollTop = 0;
  }

  makeRow(index, place, now, old) {
    const { profile, slice } = this;
    const whole = slice.functions().total[this.selected];
    const first = slice.old ? changeCell(profile, slice, now, old) : shareCell(profile, now, whole);
    const row = element("div", "row", first, element("span", "number", profile.amount(now)), nameCell(profile, index));
    Object.assign(row, { id: `${this.id}-${place}`, role: "option" });
    if (!slice.old) row.style.setProperty("--share", `${(100 * now) / whole}%`);
    row.addEventListener("click", () => this.choose(place));
    return row;
  }

  mark() {
    this.rows.forEach((_, place) => {
      this.box.children[place].ariaSelected = place === this.current;
    });
    this.box.setAttribute("aria-activedescendant", `${this.id}-${this.current}`);
  }

  moveTo(place) {
    if (!(place in this.rows)) return;
    this.current = place;
    this.mark();
    this.box.children[place].scrollIntoView({ block: "nearest" });
  }

  choose(place) {
    if (place in this.rows) this.change({ function: this.rows[place] }, { reveal: "anywhere" });
  }
}
