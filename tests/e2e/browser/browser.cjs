// Starts Chromium or Firefox, and opens exported pages in it.
const puppeteer = require("puppeteer-core");

const PATIENCE = 300000; // in milliseconds, for a loaded machine

// Neither browser may reach the network, not even for its own updates.
function launch(executablePath) {
  const options = /firefox/.test(executablePath)
    ? { browser: "firefox", extraPrefsFirefox: { "network.dns.disabled": true } }
    : { args: ["--no-sandbox", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"], ignoreDefaultArgs: ["--hide-scrollbars"] };
  return puppeteer.launch({ executablePath, timeout: PATIENCE, protocolTimeout: PATIENCE, ...options });
}

// `faults` gathers the page's errors.
async function newTab(browser, width = 1280, height = 800) {
  const tab = await browser.newPage();
  tab.setDefaultTimeout(PATIENCE);
  await tab.setViewport({ width, height });
  tab.faults = [];
  tab.on("pageerror", (error) => tab.faults.push(error.message));
  tab.on("console", (message) => message.type() === "error" && tab.faults.push(message.text()));
  return tab;
}

// Waits until the page shows its state.
function settle(tab) {
  return tab.evaluate(async () => {
    const frame = () => new Promise((done) => requestAnimationFrame(done));
    do await frame();
    while (document.body.ariaBusy !== "false" && document.getElementById("failure").hidden);
    await frame();
  });
}

module.exports = { launch, newTab, settle };
