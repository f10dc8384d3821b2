// Opens a file in the speedscope app, and prints its table of functions.
// usage: node speedscope.cjs BROWSER URL FILE
const { launch, newTab } = require("./browser.cjs");

async function main([executable, url, file]) {
  const browser = await launch(executable);
  try {
    const tab = await newTab(browser);
    await tab.goto(url);
    await (await tab.waitForSelector("#file")).uploadFile(file);
    await tab.locator("::-p-text(Sandwich)").click();
    await tab.waitForSelector("tr ::-p-text(JS:)");
    const rows = await tab.$$eval("tr", (all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));
    console.log(JSON.stringify(rows.filter((row) => row.join().includes("JS:"))));
  } finally {
    await browser.close();
  }
}

main(process.argv.slice(2));
