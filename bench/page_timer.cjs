// Times the HTML page in Chromium, for page_bench.py, and prints the medians in milliseconds as JSON.
// usage: node page_timer.cjs opening PAGE SPEEDSCOPE_APP SPEEDSCOPE_FILE
//        node page_timer.cjs acting PAGE
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const { launch, newTab, settle } = require("../tests/e2e/browser/browser.cjs");

const ROUNDS = 5;

const median = (times) => times.sort((a, b) => a - b)[times.length >> 1];

// From the start of loading until the frame after `isReady` first holds.
async function timeOpening(browser, url, isReady) {
  const tab = await newTab(browser);
  await tab.evaluateOnNewDocument(`window.drawnAt = new Promise((done) => {
    const check = () => ((${isReady})() ? setTimeout(() => done(performance.now())) : requestAnimationFrame(check));
    requestAnimationFrame(check);
  })`);
  await tab.goto(url);
  const time = await tab.evaluate(() => window.drawnAt);
  await tab.close();
  return time;
}

// speedscope gets its profile as its own command gives it: from a script that the address names.
async function opening(browser, page, app, file) {
  const profile = fs.readFileSync(file, "base64");
  fs.writeFileSync(`${file}.js`, `speedscope.loadFileFromBase64("tsc.speedscope.json", "${profile}")`);
  const times = { page: [], speedscope: [] };
  for (let round = 0; round < ROUNDS; round++) {
    times.page.push(await timeOpening(browser, `file://${page}`, () => document.body?.ariaBusy === "false"));
    times.speedscope.push(await timeOpening(browser, `file://${app}#localProfilePath=${file}.js`, () =>
      document.title.endsWith(" - speedscope") && document.querySelectorAll("canvas").length > 1));
  }
  return times;
}

// Each action is timed until all panels show it and the frame is painted, and is then undone.
async function acting(browser, page) {
  const tab = await newTab(browser);
  await tab.goto(`file://${page}`);
  await settle(tab);
  return tab.evaluate(async (rounds) => {
    const { profile, flame, table } = window.page;
    const change = (changes) => window.page.change(changes);
    const painted = async () => {
      while (window.page.pending > 0) await window.page.queue;
      await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    };
    const actions = {
      "zoom": (round) => flame.zoomTo(flame.layout.rows[2 + round][0].node),
      "search": (round) => change({ search: `_000${round}` }),
      "selecting a function": (round) => table.choose(10 * round + 1, false),
      "selecting a span": (round) => change({ span: [(round * profile.duration) / 100, 0.9 * profile.duration] }),
      "selecting a thread": (round) => change({ thread: round }),
    };
    const times = {};
    const { state } = window.page;
    for (const [name, action] of Object.entries(actions)) {
      times[name] = [];
      for (let round = 0; round < rounds; round++) {
        const start = performance.now();
        action(round);
        await painted();
        times[name].push(performance.now() - start);
        change(state);
        await painted();
      }
    }
    return times;
  }, ROUNDS);
}

async function main([task, ...files]) {
  const browser = await launch(execFileSync("which", ["chromium"], { encoding: "utf8" }).trim());
  try {
    const times = await { opening, acting }[task](browser, ...files);
    console.log(JSON.stringify(Object.fromEntries(Object.entries(times).map(([name, all]) => [name, median(all)]))));
  } finally {
    await browser.close();
  }
}

main(process.argv.slice(2));
