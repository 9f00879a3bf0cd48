// Measures the size of the first load, the time from a keystroke to updated panes, and how smooth typing stays.
import { existsSync, readFileSync, readdirSync } from "node:fs";
import path from "node:path";
import { gzipSync } from "node:zlib";
import { Playground, launchBrowser, read } from "./support/playground.js";
import { dist, root, staticHost } from "./support/servers.js";

const WARM_UP = 3;
const SAMPLES = 9;

const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.round(share * (values.length - 1))];
const geomean = (values) => Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);

function reportSize(urls) {
  const names = new Set(urls.map((url) => path.basename(url.replace(/\/$/, "/index.html"))));
  const sizes = [...names].map((name) => [name, gzipSync(readFileSync(path.join(dist, name))).length]);
  console.table(Object.fromEntries(sizes.map(([name, size]) => [name, { "gzip, kB": Math.round(size / 1e3) }])));
  console.log(`first load: ${(sizes.reduce((sum, [, size]) => sum + size, 0) / 1e6).toFixed(2)} MB with gzip\n`);
}

/** From the key event to the end of the first frame that shows the new result. */
async function keystroke({ page }) {
  await page.evaluate(() => {
    const app = document.querySelector(".app");
    window.latency = new Promise((resolve) => {
      const onKey = ({ timeStamp }) => {
        const observer = new MutationObserver(() => {
          if (app.hasAttribute("data-busy")) return;
          observer.disconnect();
          requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - timeStamp)));
        });
        observer.observe(app, { attributeFilter: ["data-busy"] });
      };
      addEventListener("keydown", onKey, { once: true, capture: true });
    });
  });
  await page.keyboard.press("x");
  return page.evaluate(() => window.latency);
}

/** Each keystroke goes into the kernel's name, so that the assembly changes and every open pane is redrawn. */
async function load(ui, folder, target) {
  const launch = JSON.parse(read(path.join(folder, "launch.json")));
  await ui.paste(read(path.join(folder, "kernel.ttir")));
  await ui.choose("Target", target);
  await ui.choose("Warps", String(launch.num_warps));
  await ui.choose("Stages", String(launch.num_stages));
  await ui.cursorTo("@");
}

async function reportLatency(ui) {
  const kernels = path.join(root, "bench/kernels");
  const names = readdirSync(kernels).filter((name) => existsSync(path.join(kernels, name, "kernel.ttir")));
  const table = Object.fromEntries(names.map((name) => [name, {}]));
  const targets = ["sm_90", "gfx942"];
  for (const target of targets) {
    for (const name of names) {
      await load(ui, path.join(kernels, name), target);
      const times = [];
      while (times.length < WARM_UP + SAMPLES) times.push(await keystroke(ui));
      await ui.sees("Compiled in your browser");
      table[name][target] = Math.round(quantile(times.slice(WARM_UP), 0.5));
    }
  }
  table.geomean = Object.fromEntries(targets.map((target) => [target, Math.round(geomean(names.map((name) => table[name][target])))]));
  console.log(`keystroke to updated panes, median of ${SAMPLES}, ms`);
  console.table(table);
}

async function reportSmoothness(ui, corpus) {
  if (!corpus) return console.log("typing: skipped, as TILESCOPE_CORPUS is unset");
  const folders = readdirSync(corpus).map((name) => path.join(corpus, name)).filter((folder) => existsSync(path.join(folder, "kernel.ttir")));
  const lines = (folder) => read(path.join(folder, "kernel.ttir")).split("\n").length;
  const longest = folders.reduce((a, b) => (lines(a) >= lines(b) ? a : b));
  await load(ui, longest, "sm_90");
  await ui.page.evaluate(() => {
    window.delays = [];
    const record = ({ timeStamp }) => requestAnimationFrame(() => setTimeout(() => window.delays.push(performance.now() - timeStamp)));
    addEventListener("keydown", record, true);
  });
  await ui.page.keyboard.type("x".repeat(60), { delay: 100 });
  const delays = await ui.page.evaluate(() => window.delays);
  const [median, high] = [0.5, 0.95].map((share) => quantile(delays, share).toFixed(0));
  console.log(`typing in ${path.basename(longest)} (${lines(longest)} lines), key to frame: median ${median} ms, 95th percentile ${high} ms`);
}

const [browser, host] = await Promise.all([launchBrowser(), staticHost()]);
const requested = [];
const prepare = (page) => page.context().on("request", (request) => request.url().startsWith(host.url) && requested.push(request.url()));
const ui = await Playground.open(browser, host.url, { prepare });
await ui.page.waitForLoadState("networkidle");
reportSize(requested);
await reportLatency(ui);
await reportSmoothness(ui, process.env.TILESCOPE_CORPUS);
await browser.close();
host.close();
