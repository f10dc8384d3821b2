// Drives exported files in Chromium, for test_export_viewers.py.
// usage: node scenes.cjs CHROMIUM SCENE URL [FILE]
// Most scenes expect the recording that export_recording.py builds.
const assert = require("node:assert/strict");
const { chromium } = require("playwright-core");

const text = (page, selector) => page.locator(selector).textContent();

const cells = (page, rows) =>
  page.$$eval(rows, (found) => found.map((row) => [...row.cells].map((cell) => cell.textContent)));

const functionRows = (page) => cells(page, "#functions tbody tr");

// The names in each row of the flame graph.
const flameRows = (page) =>
  page.evaluate(() => {
    const { flame } = window.page;
    return flame.rows.map((row) => row.map(({ node }) => flame.nameOf(node)));
  });

// The colour at a share of the flame graph's width, near the top of a row.
const flamePixel = (page, share, row) =>
  page.$eval("#flame-canvas", (canvas, [x, y]) => {
    const [red, green, blue] = canvas.getContext("2d").getImageData(x * canvas.width, y, 1, 1).data;
    return `#${((red << 16) | (green << 8) | blue).toString(16).padStart(6, "0")}`;
  }, [share, row * 20 + 3]);

const cssColour = (page, name) => page.evaluate((wanted) => window.cssValue(wanted), name);

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

const scenes = {
  async flame(page) {
    assert.deepEqual(await flameRows(page), [["all"], ["main", "work"], ["fib", "fib"], ["fib"]]);
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
      assert.equal(await flamePixel(page, 0.3, 2), await cssColour(page, "green"));
      assert.equal(await flamePixel(page, 0.65, 2), await cssColour(page, "yellow"));
    }
    const { width } = await page.locator("#flame-canvas").boundingBox();
    await page.click("#flame-canvas", { position: { x: 0.65 * width, y: 50 } });
    assert.deepEqual(await flameRows(page), [["all"], ["main"], ["fib"]]);
    assert.equal(await text(page, "#flame-status"), "fib · Sparkplug · 20 samples (20.0%)");
    await page.click("#reset-zoom");
    await page.dblclick("#flame-canvas", { position: { x: 0.9 * width, y: 30 } });
    assert.equal(await text(page, "#code-heading"), "work");
    await page.click("#invert");
    assert.deepEqual(await flameRows(page), [["all"], ["fib", "fib", "work", "main"], ["main", "fib", "main"], ["main"]]);
  },

  async table(page) {
    assert.deepEqual(await functionRows(page), [
      ["70.0%", "70.0%", "", "fib"],
      ["20.0%", "20.0%", "", "work"],
      ["10.0%", "80.0%", "", "main"],
    ]);
    await page.click("[data-sort=total]");
    assert.equal((await functionRows(page))[0][3], "main");
    await page.fill("#search", "FI");
    assert.equal(await text(page, "#matches"), "Found in 70 samples (70.0%)");
    assert.equal((await functionRows(page)).length, 1);
    await page.fill("#search", "");
    await page.selectOption("#thread", { label: "worker (pid 7, tid 8)" });
    assert.deepEqual(await functionRows(page), [["100.0%", "100.0%", "", "work"]]);
  },

  async code(page) {
    await page.click("#functions td:text-is('main')");
    assert.equal(await text(page, "#code-heading"), "main");
    await page.click("#functions td:text-is('fib')");
    assert.deepEqual(await page.locator("#version option").allTextContents(), [
      "Turbofan at 0x12000 · 50 samples",
      "Sparkplug at 0x11000 · 20 samples",
    ]);
    const hot = (await cells(page, "#listing tbody tr")).find(([self]) => self === "50");
    assert.equal(hot[2], "12004");
    assert.match(hot[3], /add +rax, +rdi/);
    await page.click("#show-source");
    const source = await cells(page, "#listing tbody tr");
    assert.equal(source.at(-1)[3], "}");
    assert.deepEqual(source.find(([self]) => self === "50").slice(2), ["3", "  return fib(n - 1) + fib(n - 2);"]);
  },

  async timeline(page) {
    assert.deepEqual(await page.locator(".label").allTextContents(), [
      "", "Samples100", "Compiled4", "Moved1", "Unloaded1", "Compile queue5", "allocated2 MB/s",
    ]);
    const lane = await page.locator("#lanes canvas").nth(2).boundingBox();
    await page.mouse.move(lane.x + 0.305 * lane.width, lane.y + 5);
    assert.match(await text(page, "#tooltip"), /fib · Turbofan · 16 bytes/);
    await page.mouse.down();
    await page.mouse.move(lane.x + 0.79 * lane.width, lane.y + 5);
    await page.mouse.up();
    assert.deepEqual((await functionRows(page))[0], ["100.0%", "100.0%", "", "fib"]);
    await page.click("#clear-range");
    assert.equal((await functionRows(page)).length, 3);
    await page.locator("#tracks canvas").first().hover();
    assert.match(await text(page, "#tooltip"), /^Compile queue at .*5queue in vm, pid 7$/);
  },

  async keyboard(page) {
    await press(page, "/", "w", "o");
    assert.equal(await text(page, "#matches"), "Found in 20 samples (20.0%)");
    await press(page, "Backspace", "Backspace", "Tab", "Shift+ArrowRight");
    assert.deepEqual(await flameRows(page), [["all"], ["main"]]);
    await press(page, "Escape", "Tab", "Tab", "ArrowDown", "ArrowRight", "Enter", "o");
    assert.deepEqual(await flameRows(page), [["all"], ["work"]]);
    assert.equal(await text(page, "#code-heading"), "work");
    await press(page, "Escape", "i");
    assert.equal((await flameRows(page))[1].length, 4);
    await press(page, "Tab", "Tab", "Tab", "Tab", "ArrowDown");
    assert.equal(await text(page, "#code-heading"), "main");
  },

  // One stack of 2,000 frames, of which only the innermost is optimised.
  async deep(page) {
    const { height } = await page.locator("#flame-canvas").boundingBox();
    assert.ok(height < 900);
    await page.click("#flame-canvas", { position: { x: 300, y: height - 10 } });
    assert.equal(await text(page, "#flame-status"), "fib · Turbofan · 1 sample (100.0%)");
    assert.equal(await flamePixel(page, 0.5, (height - 15) / 20), await cssColour(page, "green"));
  },

  // Prints the names that the table shows, after opening each.
  async names(page) {
    for (const row of await page.locator("#functions tbody tr").all()) await row.click();
    await page.hover("#flame-canvas", { position: { x: 20, y: 30 } });
    assert.equal(await page.locator("img").count(), 0);
    console.log(JSON.stringify((await functionRows(page)).map((row) => row[3])));
  },

  // The URL is that of the speedscope app. Prints its table of functions.
  async speedscope(page, file) {
    await page.setInputFiles("#file", file);
    await page.getByText("Sandwich").click();
    await page.waitForSelector("tr:has-text('JS:')");
    console.log(JSON.stringify(await cells(page, "tr:has-text('JS:')")));
  },
};

async function main([executablePath, scene, url, file]) {
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu"] });
  try {
    const page = await browser.newPage({ viewport: { width: 1200, height: 900 }, offline: true });
    page.setDefaultTimeout(120000);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    if (!file) {
      page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
      page.on("request", (request) => request.url() === url || faults.push(request.url()));
    }
    await page.goto(url);
    await scenes[scene](page, file);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

main(process.argv.slice(2));
