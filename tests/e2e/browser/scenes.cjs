// What a user does with the HTML page, for test_page.py, which makes the pages and names the scenes.
// usage: node scenes.cjs BROWSER FOLDER SCENE...
// Prints a JSON object with what went wrong in each scene, or null.
const assert = require("node:assert/strict");
const fs = require("node:fs");
const { launch, newTab, settle } = require("./browser.cjs");

const [executable, folder, ...wanted] = process.argv.slice(2);
let opened = 0;

// A person at one tab. Each action waits for the page.
class User {
  constructor(tab) {
    this.tab = tab;
  }

  // The query makes it a new document each time.
  async open(name, hash = "") {
    await this.tab.goto(`file://${folder}/${name}.html?${++opened}${hash}`);
    await settle(this.tab);
  }

  async click(selector) {
    await this.tab.click(selector);
    await settle(this.tab);
  }

  async press(...keys) {
    for (const chord of keys) {
      const [key, held] = chord.split("+").reverse();
      if (held) await this.tab.keyboard.down(held);
      await this.tab.keyboard.press(key);
      if (held) await this.tab.keyboard.up(held);
    }
    await settle(this.tab);
  }

  async tabTo(id) {
    for (let tries = 0; (await this.tab.evaluate(() => document.activeElement.id)) !== id; tries++) {
      assert.ok(tries < 30, `Tab does not reach ${id}`);
      await this.tab.keyboard.press("Tab");
    }
  }

  async search(text) {
    await this.tab.$eval("#search", (input) => input.select());
    await this.tab.focus("#search");
    await this.press("Backspace", ...text);
  }

  async choose(menu, label) {
    const value = await this.tab.$eval(menu, ({ options }, part) =>
      [...options].find(({ text }) => text.includes(part)).value, label);
    await this.tab.select(menu, value);
    await settle(this.tab);
  }

  // Clicks the row with that name in a list of functions.
  async pick(name, list = "#functions") {
    const place = (await this.texts(`${list} .name`)).indexOf(name);
    await this.click(`${list} .row:nth-child(${place + 1})`);
  }

  // A point at a share of an element's width.
  point(selector, share, down) {
    return this.tab.$eval(selector, (found, x, y) => {
      const { left, top, width } = found.getBoundingClientRect();
      return [Math.round(left + x * width), Math.round(top + y)];
    }, share, down);
  }

  async clickFlame(share, row, count = 1) {
    await this.tab.mouse.click(...(await this.point("#flame-canvas", share, 18 * row + 9)), { count });
    await settle(this.tab);
  }

  async drag(from, to) {
    await this.tab.mouse.move(...(await this.point("#overlay", from, 30)));
    await this.tab.mouse.down();
    await this.tab.mouse.move(...(await this.point("#overlay", to, 30)));
    await this.tab.mouse.up();
    await settle(this.tab);
  }

  // Gives the tooltip.
  async hover(selector, share) {
    await this.tab.mouse.move(...(await this.point(selector, share, 8)));
    return this.text("#tooltip");
  }

  async travel(steps) {
    await this.tab.evaluate((count) => new Promise((done) => {
      addEventListener("popstate", () => done(), { once: true });
      history.go(count);
    }), steps);
    await settle(this.tab);
  }

  texts(selector) {
    return this.tab.$$eval(selector, (found) => found.map((one) => one.textContent));
  }

  async text(selector) {
    return (await this.texts(selector))[0];
  }

  rows(list) {
    return this.tab.$$eval(`${list} .row`, (rows) => rows.map((row) =>
      [...row.querySelectorAll(".number, .name, .place, .text")].map((cell) => cell.textContent)));
  }

  // The rows of a pane of code that have samples.
  async hotRows(pane = "#left-code") {
    return (await this.rows(pane)).filter(([, total]) => total);
  }

  // The names in each row of the flame graph.
  flame() {
    return this.tab.evaluate(() => {
      const { flame } = window.page;
      return flame.layout.rows.map((row) => row.map((box) => flame.labelOf(box)));
    });
  }

  // The names of the boxes that are in view, and wide enough to notice.
  flameInView() {
    return this.tab.evaluate(() => {
      const { flame } = window.page;
      const { scrollTop, clientHeight } = flame.box;
      const rows = flame.layout.rows.slice(Math.round(scrollTop / 18), Math.round((scrollTop + clientHeight) / 18));
      return rows.flat().filter(({ width }) => width >= 4).map((box) => flame.labelOf(box));
    });
  }

  // Red, green and blue.
  flameColor(share, row, down = 3) {
    return this.tab.$eval("#flame-canvas", (canvas, x, y) =>
      [...canvas.getContext("2d").getImageData(x * canvas.width, y, 1, 1).data].slice(0, 3), share, 18 * row + down);
  }

  namedColor(name) {
    return this.tab.evaluate((key) => window.cssValue(key).match(/\w\w/g).map((hex) => parseInt(hex, 16)), name);
  }

  // The text of the rows that are wholly in view in a scrolled box.
  inView(box) {
    return this.tab.$eval(box, (found) => {
      const { top, bottom } = found.getBoundingClientRect();
      const isIn = (place) => place.top >= top - 1 && place.bottom <= Math.min(bottom, innerHeight) + 1;
      return [...found.querySelectorAll(".row")].filter((row) => isIn(row.getBoundingClientRect()))
        .map((row) => row.querySelector(".name, .text").textContent);
    });
  }

  labels() {
    return this.tab.$$eval(".label", (all) => all.map((one) => [...one.children].map((part) => part.textContent)));
  }

  // All that depends on the address.
  async everything() {
    const values = await this.tab.$$eval("input, select", (all) => all.map(({ value }) => value));
    const lists = ["#functions", "#callers", "#callees", "#left-code"].map((list) => this.rows(list));
    const pressed = await this.texts("[aria-pressed=true]");
    return [values, pressed, await this.text("#span"), await this.flame(), ...(await Promise.all(lists))];
  }
}

const FIB_LINE = "  return fib(n - 1) + fib(n - 2);";

// The page must agree with `jitscope report` on every function, and on the lines of each.
async function checkAgainstReport(user, name) {
  const { rows } = JSON.parse(fs.readFileSync(`${folder}/${name}.json`, "utf8"));
  const found = await user.tab.evaluate(async () => {
    const { profile, slice, table } = window.page;
    const source = await profile.loaded.get("sources");
    const { self, total } = slice.functions();
    return table.rows.map((index) => {
      const lines = source.lines(slice, index, profile.categories.length).filter((line) => line.total);
      return {
        key: `${profile.functions[index].name} ${self[index]} ${total[index]}`,
        file: profile.functions[index].file,
        addsUp: lines.reduce((sum, line) => sum + line.self, 0) === self[index],
        countsOnce: lines.every((line) => line.total <= total[index]),
        hasLines: lines.some((line) => line.place),
        hasText: lines.every((line) => !line.place || line.text.some((part) => part !== "")),
      };
    });
  });
  const expected = rows.map((row) => `${row.function} ${row.self_weight} ${row.total_weight}`);
  assert.deepEqual(found.map(({ key }) => key).sort(), expected.sort());
  assert.deepEqual(found.filter((one) => !one.addsUp || !one.countsOnce), []);
  return found;
}

// Controls that lie outside the window or their panel, and texts that are cut.
function faultsOfLayout(user) {
  return user.tab.evaluate(() => {
    const shown = (selector) => [...document.querySelectorAll(selector)].filter((one) => one.offsetParent);
    const outside = shown("button, select, input, #span, .legend li").filter((one) => {
      const own = one.getBoundingClientRect();
      const panel = one.closest("section, header").getBoundingClientRect();
      return own.width < (one.id === "search" ? 150 : 20) || own.left < 0 || own.right > panel.right || own.bottom > panel.bottom;
    });
    const cut = shown("html > *, #span-box, #summary, #matches, #code-summary, #flame-hint")
      .filter((one) => one.scrollWidth > one.clientWidth + 1);
    const page = document.documentElement;
    return [...outside, ...cut, ...(page.scrollWidth > page.clientWidth ? [page] : [])]
      .map((one) => one.id || one.tagName);
  });
}

// "usual", "slower" and the like are recordings of export_recording.py.
const scenes = {
  async first_screen(user) {
    await user.open("usual");
    assert.deepEqual(await user.texts("#tiers li"), [
      "Program", "50.0% Turbofan", "20.0% Sparkplug", "20.0% Maglev", "10.0% Ignition",
    ]);
    assert.deepEqual(await user.rows("#functions"), [
      ["70.0%", "70.0%", "fib", "app.js:1"],
      ["20.0%", "20.0%", "work", "app.js:9"],
      ["10.0%", "80.0%", "main", "app.js:7"],
    ]);
    assert.deepEqual(await user.texts("#thread option"), [
      "All 2 threads", "80.0% vm (pid 7)", "20.0% worker (pid 7, tid 8)",
    ]);
    await user.open("inlined");
    assert.match((await user.texts("#notes li")).join(), /3 samples \(.*\) were lost/);
  },

  async flame_graph(user) {
    await user.open("usual");
    assert.deepEqual(await user.flame(), [["all"], ["main", "work"], ["fib"], ["fib"]]);
    assert.deepEqual(await user.flameColor(0.65, 2), await user.namedColor("green"));
    assert.deepEqual(await user.flameColor(0.65, 2, 15), await user.namedColor("yellow"));
    await user.clickFlame(0.9, 1);
    assert.equal(await user.text("#code-heading"), "work");
    await user.clickFlame(0.3, 2, 2);
    assert.deepEqual(await user.flame(), [["all"], ["main"], ["fib"], ["fib"]]);
    assert.equal(await user.text("#flame-status"), "fib · 70 ms (70.0%)");
    await user.click("#reset-zoom");
    await user.click("#invert");
    assert.deepEqual(await user.flame(), [["all"], ["fib", "work", "main"], ["main", "fib"], ["main"]]);
    await user.click("#merge");
    assert.deepEqual(await user.flame(), [["all with fib"], ["fib"], ["main"]]);
    await user.click("#invert");
    assert.deepEqual(await user.flame(), [["all with fib"], ["fib"], ["fib"]]);
  },

  async callers_and_callees(user) {
    await user.open("usual");
    assert.deepEqual(await user.rows("#callers"), [
      ["100.0%", "70 ms", "main", "app.js:7"],
      ["14.3%", "10 ms", "fib", "app.js:1"],
    ]);
    await user.pick("main", "#callers");
    assert.deepEqual(await user.rows("#callees"), [["87.5%", "70 ms", "fib", "app.js:1"]]);
    assert.deepEqual(await user.rows("#callers"), []);
  },

  async recursion_counts_once(user) {
    await user.open("recursive");
    assert.deepEqual(await user.hotRows(), [["100.0%", "100.0%", "3", FIB_LINE]]);
    await user.click("#show-disassembly");
    assert.deepEqual((await user.hotRows()).map((row) => row.slice(0, 3)), [["100.0%", "100.0%", "+0x4"]]);
  },

  async inlined_function_has_its_own_lines(user) {
    await user.open("inlined");
    await user.pick("inner");
    assert.deepEqual(await user.hotRows(), [["25.0%", "25.0%", "20", ""]]);
    assert.match((await user.rows("#left-code"))[0][3], /^b\.js was not found/);
    await user.pick("outer");
    assert.deepEqual(await user.hotRows(), [["", "25.0%", "5", ""], ["75.0%", "75.0%", "6", ""]]);
    await user.pick("inner");
    await user.click("#show-disassembly");
    assert.deepEqual(await user.texts("#left-choice option"), ["opt in outer · 1 ms"]);
    assert.deepEqual((await user.hotRows()).map((row) => row.slice(0, 3)), [["25.0%", "25.0%", "+0x4"]]);
  },

  async code_follows_span_and_thread(user) {
    await user.open("usual");
    const unplaced = ["", "No line is known for this time"];
    assert.deepEqual((await user.hotRows()).filter((row) => row[0]), [
      ["50.0%", "50.0%", "3", FIB_LINE], ["20.0%", "20.0%", ...unplaced],
    ]);
    await user.pick("fib");
    await user.drag(0.45, 0.75);
    assert.deepEqual(await user.hotRows(), [["100.0%", "100.0%", "3", FIB_LINE]]);
    await user.click("#clear-span");
    await user.choose("#thread", "worker");
    assert.deepEqual(await user.hotRows(), []);
    assert.match(await user.text("#left-code"), /no samples in this span and thread/);
  },

  async tiers_side_by_side(user) {
    await user.open("usual");
    await user.click("#side-by-side");
    assert.deepEqual((await user.hotRows("#left-code"))[0], ["50.0%", "50.0%", "3", FIB_LINE]);
    assert.equal((await user.hotRows("#right-code"))[0][0], "20.0%");
    await user.click("#show-disassembly");
    assert.deepEqual(await user.texts("#left-choice option"), [
      "Turbofan at 0x12000 · 50 ms", "Sparkplug at 0x11000 · 20 ms",
    ]);
    assert.match((await user.hotRows("#left-code"))[0].join(), /^50.0%,50.0%,\+0x4, +add +rax, +rdi/);
    assert.match((await user.hotRows("#right-code"))[0].join(), /^20.0%,20.0%,\+0x4,/);
    await user.choose("#left-choice", "Sparkplug");
    assert.equal((await user.hotRows("#left-code"))[0][0], "20.0%");
  },

  async address_holds_the_state(user) {
    await user.open("usual");
    const steps = [
      () => user.choose("#thread", "vm"),
      () => user.drag(0.05, 0.5),
      () => user.clickFlame(0.1, 1),
      () => user.press("Enter"),
      () => user.click("#invert"),
      () => user.search("fi"),
    ];
    const seen = [await user.everything()];
    for (const step of steps) {
      await step();
      seen.push(await user.everything());
    }
    await user.tab.reload();
    await settle(user.tab);
    assert.deepEqual(await user.everything(), seen.at(-1));
    for (const [step, states] of [[-1, seen.slice(0, -1).reverse()], [1, seen.slice(1)]]) {
      for (const state of states) {
        await user.travel(step);
        assert.deepEqual(await user.everything(), state);
      }
    }
    await user.open("usual", "#thread=9&span=x&zoom=1.99999&function=-1&frames=none&left=77&merged=1e3");
    assert.deepEqual(await user.rows("#functions"), seen[0][4]);
  },

  async zoom_stays(user) {
    await user.open("usual");
    await user.clickFlame(0.9, 1, 2);
    await user.click("#invert");
    assert.deepEqual(await user.flame(), [["all within work"], ["work"]]);
    await user.click("#invert");
    assert.deepEqual(await user.flame(), [["all"], ["work"]]);
    await user.choose("#thread", "worker");
    await user.drag(0.1, 0.3);
    assert.deepEqual(await user.rows("#functions"), []);
    assert.match(await user.text("#flame-hint"), /zoom is kept/);
    await user.click("#clear-span");
    await user.choose("#thread", "All");
    assert.deepEqual(await user.flame(), [["all"], ["work"]]);
    await user.click("#reset-zoom");
    await user.click("#invert");
    await user.clickFlame(0.3, 1, 2);
    await user.click("#invert");
    assert.deepEqual(await user.flame(), [["all within fib"], ["main"], ["fib"], ["fib"]]);
  },

  async sorting_shows_the_top(user) {
    await user.open("many");
    await user.tab.focus("#functions");
    await user.press("End");
    assert.equal((await user.inView("#functions")).at(-1), await user.text("#code-heading"));
    await user.click("[data-sort=name]");
    assert.deepEqual((await user.inView("#functions")).slice(0, 2), ["f000", "f001"]);
  },

  async search_by_path(user) {
    await user.open("many");
    await user.search("LIB/part7.");
    assert.equal(await user.text("#matches"), "3 found, in 1.0% of the samples");
    const visited = [];
    for (const action of ["#next", "#next", "#next", "#next", "#previous"]) {
      await user.click(action);
      visited.push(await user.text("#code-heading"));
      assert.ok((await user.flameInView()).includes(visited.at(-1)));
    }
    assert.deepEqual(visited, ["f007", "f107", "f207", "f007", "f207"]);
  },

  async largest_cost_is_in_view(user) {
    await user.open("deep");
    assert.ok((await user.flameInView()).includes("hot"));
    assert.ok((await user.inView("#left-code")).includes("line 180"));
    assert.deepEqual(await user.flame(), [["all"], ["main"], ["⋯ 1998 calls"], ["hot"]]);
    await user.clickFlame(0.5, 2);
    assert.equal((await user.flame()).length, 2001);
    await user.pick("hot");
    assert.ok((await user.flameInView()).includes("hot"));
    await user.pick("main");
    assert.ok((await user.flameInView()).includes("main"));
    await user.open("deep", "#search=h");
    assert.ok((await user.flameInView()).includes("hot"));
  },

  async timeline(user) {
    await user.open("usual");
    assert.deepEqual((await user.labels()).slice(2), [
      ["Code added", "4"], ["Code moved", "1"], ["Code removed", "1"], ["Compile queue", "5"],
      ["allocated", "0.04 MB"],
    ]);
    assert.match(await user.hover("#lanes .lane:nth-child(1) canvas", 0.305), /fib · Turbofan · 16 bytes/);
    assert.match(await user.hover("#lanes .lane:nth-child(4) canvas", 0.5), /^Compile queue at .*5queue in vm, pid 7$/);
    assert.match(await user.hover("#lanes .lane:nth-child(5) canvas", 0.1), /2 MB a second/);
  },

  async keyboard_alone(user) {
    await user.open("usual");
    await user.press("/", "w", "o", "Enter");
    assert.equal(await user.text("#code-heading"), "work");
    await user.press("Backspace", "Backspace");
    await user.tabTo("timeline");
    await user.press("Shift+ArrowRight");
    assert.deepEqual(await user.flame(), [["all"], ["main"]]);
    await user.press("Escape");
    await user.tabTo("functions");
    await user.press("Home");
    assert.equal(await user.text("#code-heading"), "fib");
    await user.tabTo("flame");
    await user.press("ArrowUp", "ArrowRight", "Enter");
    assert.deepEqual(await user.flame(), [["all"], ["work"]]);
    await user.press("Escape", "i");
    assert.equal((await user.flame())[1].length, 3);

    await user.open("java", "#span=0-99999999&search=a&zoom=0&both=1");
    const controls = await user.tab.$$eval("button, select, input, summary, [tabindex='0']", (all) => {
      window.unreached = new Set(all.filter((one) => one.checkVisibility() && !one.disabled));
      addEventListener("focusin", ({ target }) => window.unreached.delete(target));
      return window.unreached.size;
    });
    assert.ok(controls > 20);
    await user.press(...Array(controls).fill("Tab"));
    assert.deepEqual(await user.tab.evaluate(() => [...window.unreached].map(({ outerHTML }) => outerHTML)), []);
  },

  async any_width(user) {
    await user.open("java", "#span=12345-1234567&search=sort&both=1");
    for (const width of [400, 920, 1280]) {
      await user.tab.setViewport({ width, height: 800 });
      await settle(user.tab);
      assert.deepEqual(await faultsOfLayout(user), [], `at ${width} pixels`);
    }
  },

  async comparison(user) {
    await user.open("slower");
    assert.equal(await user.text("#summary"), "100 ms → 200 ms of cpu-clock: +100.0%, slower");
    assert.deepEqual(await user.rows("#functions"), [
      ["+120 ms", "+120 ms", "70 ms", "fib", "app.js:11"],
      ["−20 ms", "−20 ms", "20 ms", "work", "app.js:9"],
      ["0 s", "+120 ms", "10 ms", "main", "app.js:17"],
    ]);
    assert.deepEqual(await user.texts("#functions .noise"), ["0 s"]);
    assert.deepEqual((await user.flame())[1], ["main", "work"]);
    const [slower, faster] = [await user.flameColor(0.5, 1), await user.flameColor(0.99, 1)];
    assert.ok(slower[0] > slower[2] + 30 && faster[2] > faster[0] + 30);
    await user.click("#compare");
    assert.deepEqual((await user.rows("#functions"))[0], ["95.0%", "95.0%", "fib", "app.js:11"]);
    await user.open("cycles");
    assert.match(await user.text("#summary"), /the base counts cpu-clock, and is scaled/);
    assert.deepEqual((await user.rows("#functions"))[0], ["+50M", "+50M", "140M", "fib", "app.js:11"]);
  },

  async names_stay_text(user) {
    await user.open("hostile");
    const names = JSON.parse(fs.readFileSync(`${folder}/hostile.json`, "utf8"));
    await user.tab.focus("#functions");
    await user.press("Home");
    for (const name of names) {
      assert.equal(await user.text("#code-heading"), name);
      assert.equal(await user.text("#functions [aria-selected=true] .name"), name);
      assert.match(await user.text("#left-code"), /<\/script><img src=x onerror="alert\(1\)">/);
      await user.press("ArrowDown");
    }
    await user.hover("#flame-canvas", 0.01);
    assert.equal((await user.texts("img")).length, 0);
  },

  async damaged_file_says_so(user) {
    await user.open("damaged");
    assert.match(await user.text("#failure"), /cannot be shown: .*cut short/);
    user.tab.faults.length = 0;
  },

  async demo_has_a_compile_time(user) {
    await user.open("demo");
    assert.match(new Map(await user.labels()).get("Compile time"), /^[\d.]+ (µs|ms|s)$/);
  },

  async demo_has_events(user) {
    await user.open("demo", "#search=fib demo.mini:57");
    await user.click("#next");
    const lines = await user.texts("#left-code .text");
    const call = lines.indexOf("    return fib(n - 1) + fib(n - 2);");
    assert.match(lines[call + 1], /^↑ \d+ failed compilations?: a recursive call is not inlined$/);
    assert.equal((await user.labels())[2][0], "Failed compilations");
    const share = await user.tab.evaluate(() => {
      const { profile, timeline } = window.page;
      return (Math.floor((timeline.lanes[2].times[0] / profile.duration) * timeline.columns) + 0.5) / timeline.columns;
    });
    assert.match(await user.hover("#lanes canvas", share), /fib · demo.mini:61 · a recursive call is not inlined/);
  },

  async typescript(user) {
    await user.open("typescript");
    const found = (await checkAgainstReport(user, "typescript")).filter(({ file }) => file.endsWith("tsc.js"));
    assert.ok(found.length > 100 && found.filter((one) => one.hasLines).length > 0.9 * found.length);
    assert.deepEqual(found.filter((one) => !one.hasText), []);
    await user.search("createSourceFile tsc.js");
    await user.press("Enter");
    assert.ok((await user.flameInView()).includes(await user.text("#code-heading")));
    await user.search("v8::internal::");
    assert.deepEqual(await user.rows("#functions"), []);
    await user.click("#all-frames");
    assert.notDeepEqual(await user.rows("#functions"), []);
  },

  async java(user) {
    await user.open("java");
    await checkAgainstReport(user, "java");
    assert.match((await user.texts("#activities li")).join(), /% program,.*% compiler/);
    await user.choose("#thread", "recursing");
    assert.equal((await user.rows("#functions"))[0][2], "Threads.fib(int)");
    assert.ok((await user.inView("#left-code")).includes("        return fib(n - 1) + fib(n - 2);"));
  },

  // HotSpot never moves code, but its agent describes some twice.
  async jvm_has_no_moves(user) {
    await user.open("agent");
    const lanes = new Map(await user.labels());
    assert.ok(lanes.has("Code added") && !lanes.has("Code moved"));
  },
};

async function main() {
  const browser = await launch(executable);
  const results = {};
  try {
    const tab = await newTab(browser);
    for (const name of wanted) {
      try {
        await scenes[name](new User(tab));
        assert.deepEqual(tab.faults, []);
        results[name] = null;
      } catch (error) {
        results[name] = `${error.stack}\n${tab.faults.splice(0).join("\n")}`;
      }
    }
  } finally {
    await browser.close();
  }
  console.log(JSON.stringify(results));
}

main();
