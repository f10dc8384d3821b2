// The selected function's code, in one pane or two. Its samples are those of the span and the thread.
/* exported CodePanel */
/* global byId, element, format, shareCell */
"use strict";

class CodePane {
  // `side` is "left" or "right", which is also its field in the address.
  constructor(profile, change, side) {
    Object.assign(this, { profile, menu: element("select"), box: element("div", "scroll code") });
    Object.assign(this.menu, { id: `${side}-choice`, ariaLabel: "Tier or compilation", autocomplete: "off" });
    Object.assign(this.box, { id: `${side}-code`, tabIndex: 0, role: "region", ariaLabel: "Code" });
    this.menu.addEventListener("change", () => change({ [side]: Number(this.menu.value) }));
    this.place = element("span", "place");
    const numbers = ["Self", "Total"].map((label) => element("span", "number", label));
    this.root = element("div", "pane", element("div", "row heading", ...numbers, this.place, this.menu), this.box);
    byId("panes").append(this.root);
    // The pane has no size while the flame graph is expanded, and then cannot scroll.
    new ResizeObserver(() => this.isWaiting && this.revealHottest()).observe(this.box);
  }

  // `code` is a SourceCode or a Disassembly.
  show(code, slice, index, choices, chosen) {
    this.menu.replaceChildren(...choices.map(({ value, label }) => new Option(label, value)));
    this.menu.value = chosen;
    this.menu.hidden = choices.length === 0;
    this.place.textContent = code.heading;
    const samples = slice.old ? "the new run" : "this span and thread";
    const lines = slice.functions().total[index] > 0
      ? code.lines(slice, index, chosen)
      : [{ kind: "note", text: `This function has no samples in ${samples}` }];
    const most = lines.reduce((greatest, line) => Math.max(greatest, line.total ?? 0), 0);
    const width = lines.reduce((widest, line) => Math.max(widest, `${line.place ?? ""}`.length), code.heading.length);
    this.root.style.setProperty("--place-width", `${width + 2}ch`);

    const body = element("div");
    for (const line of lines) body.append(this.makeRow(line, slice, most));
    this.box.replaceChildren(body);
    this.hottest = body.children[lines.findIndex((line) => line.total === most)];
    this.revealHottest();
  }

  makeRow({ kind = "", self = 0, total = 0, place = "", text }, slice, most) {
    const cells = [self, total].map((weight) => shareCell(this.profile, weight, slice.weight));
    const row = element("div", `row ${kind}`, ...cells, element("span", "place", place));
    row.append(element("span", "text", ...[text].flat()));
    if (total > 0) row.style.background = `rgb(var(--heat) / ${0.06 + (0.3 * total) / most})`;
    return row;
  }

  revealHottest() {
    this.isWaiting = this.box.clientHeight === 0;
    const top = this.hottest?.offsetTop ?? 0;
    this.box.scrollTo(0, top < 0.8 * this.box.clientHeight ? 0 : top - 0.45 * this.box.clientHeight);
  }
}

class CodePanel {
  constructor(profile, change) {
    this.profile = profile;
    this.panes = ["left", "right"].map((side) => new CodePane(profile, change, side));
  }

  show(code, slice, index, { both, left, right }) {
    const shown = [code, slice, index, both, left, right];
    if (shown.every((value, i) => value === this.shown?.[i])) return;
    this.shown = shown;
    this.fillHeading(slice, index);
    const choices = code.choices(slice, index, both);
    this.panes[1].root.hidden = !both;
    (both ? [left, right] : [left]).forEach((wanted, i) => {
      const chosen = choices.find(({ value }) => value === wanted) ?? choices[i] ?? choices[0];
      this.panes[i].show(code, slice, index, choices, chosen?.value);
    });
  }

  fillHeading(slice, index) {
    const { profile } = this;
    const heading = byId("code-heading");
    const name = format.shortened(profile.functions[index].name);
    heading.textContent = format.unqualified(name);
    heading.title = `${name}\n${format.shortened(profile.place(index))}`;
    const figures = ["self", "total"].map((column) => {
      const amounts = [slice.old, slice].filter(Boolean).map((side) => profile.amount(side.functions()[column][index]));
      return `${column} ${amounts.join(" → ")}`;
    });
    const setbacks = slice.setbacks().filter((event) => event.function === index);
    if (setbacks.length > 0) figures.push(format.count(setbacks.reduce((sum, { count }) => sum + count, 0), "event"));
    byId("code-summary").textContent = figures.join(" · ");
  }
}
