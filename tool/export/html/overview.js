// The top of the page: what was recorded, its warnings, and where the time went as a whole.
/* exported Overview */
/* global byId, element, format, swatch */
"use strict";

const OVERVIEW_LEAST_SHARE = 0.005; // as in `jitscope report`

class Overview {
  constructor(profile, change) {
    this.profile = profile;
    document.title = `${profile.title} · jitscope`;
    byId("title").textContent = profile.title;
    this.fillNotes();
    const menu = byId("thread");
    menu.addEventListener("change", () => change({ thread: menu.value ? Number(menu.value) : null }));
    byId("clear-span").addEventListener("click", () => {
      byId("timeline").focus({ preventScroll: true }); // the button is about to go
      change({ span: null });
    });
  }

  fillNotes() {
    const notes = [...this.profile.notes].sort((a, b) => b.isWarning - a.isWarning);
    const warnings = notes.filter((note) => note.isWarning).length;
    const counts = [[warnings, "warning"], [notes.length - warnings, "note"]].filter(([count]) => count > 0);
    const box = byId("notes");
    box.hidden = notes.length === 0;
    box.classList.toggle("warns", warnings > 0);
    box.firstChild.textContent = counts.map(([count, noun]) => format.count(count, noun)).join(", ");
    box.lastChild.append(...notes.map(({ text }) => element("li", "", text)));
  }

  show(slice, { span, thread }) {
    this.fillSummary(slice);
    this.fillThreads(slice, thread);
    const times = span?.map((time) => format.time(time, 4));
    byId("span").textContent = span ? `${times[0]} to ${times[1]}` : "Drag to select a span";
    byId("span-box").hidden = Boolean(slice.old);
    byId("clear-span").hidden = !span;

    const { activities, parts } = this.profile;
    const shares = parts.map((part, i) => ({ ...part, now: slice.parts[i], old: slice.old?.parts[i] ?? 0 }));
    const tiers = shares.splice(activities.length).sort((a, b) => b.now - a.now);
    const [program] = shares;
    for (const { now, old } of tiers) Object.assign(program, { now: program.now + now, old: program.old + old });
    program.color = null; // it is drawn in the colours of its tiers
    this.fillLegend(byId("activities"), "Time", shares, slice);
    this.fillLegend(byId("tiers"), "Program", tiers, slice);
  }

  fillSummary(slice) {
    const { profile } = this;
    const { event, baseEvent } = profile;
    let text = `${profile.amount(slice.weight)} of ${event.name} in ${format.count(slice.count, "sample")}`;
    if (slice.old && slice.sameUnit) {
      const [now, old] = [slice.weight, slice.old.weight];
      const growth = format.signed(now - old, (size) => format.percent(size, old));
      text = `${profile.amount(old)} → ${profile.amount(now)} of ${event.name}: ${growth}, ${slice.verdict(now, old)}`;
    } else if (slice.old) {
      text += `; the base counts ${baseEvent.name}, and is scaled to the same total`;
    }
    byId("summary").textContent = text;
  }

  fillThreads(slice, thread) {
    const weights = slice.view.threadsIn(slice.span);
    const all = weights.reduce((a, b) => a + b, 0);
    const menu = byId("thread");
    if (menu.length === 0) for (let i = -1; i < weights.length; i++) menu.add(new Option("", i < 0 ? "" : i));
    const labels = this.profile.threads.map((name, i) => `${format.percent(weights[i], all)} ${name}`);
    [`All ${weights.length} threads`, ...labels].forEach((label, i) => {
      menu.options[i].text = label;
    });
    menu.value = thread ?? "";
    menu.hidden = weights.length < 2 || Boolean(slice.old);
  }

  fillLegend(list, title, shares, slice) {
    const sum = (side) => shares.reduce((total, share) => total + share[side], 0);
    const whole = sum("now");
    const least = OVERVIEW_LEAST_SHARE * Math.max(whole, sum("old"));
    const items = shares.filter(({ now, old }) => Math.max(now, old) > least).map(({ name, color, now, old }) => {
      const figure = slice.old
        ? element("b", slice.verdict(now, old), format.signed(now - old, (size) => this.profile.amount(size)))
        : element("b", "", format.percent(now, whole));
      const item = element("li", "", color && !slice.old ? swatch(color) : "", figure, ` ${format.shortened(name)}`);
      item.title = this.profile.amount(now);
      return item;
    });
    list.replaceChildren(element("li", "quiet", title), ...items);
    list.hidden = items.length === 0;
  }
}
