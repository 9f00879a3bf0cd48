// Measures the compiler's time, the time from a keystroke to updated panes, and how smooth typing stays.
// With Triton in the Python that TILESCOPE_PYTHON names, it times Triton's compiler beside ours.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import path from "node:path";
import { Playground, launchBrowser, read } from "./support/playground.js";
import { root, staticHost } from "./support/servers.js";

const WARM_UP = 3;
const SAMPLES = 9;
/** Long enough for the work that follows an edit, such as the prediction, to end. */
const SETTLING_MS = 1000;

const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.round(share * (values.length - 1))];
const geomean = (values) => Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);

/** Runs in the page before it loads. Keeps the time that the compiler's worker reports, and a way to repeat its last request. */
function watchCompiler() {
  window.Worker = class extends Worker {
    constructor(script, ...rest) {
      super(script, ...rest);
      if (!script.includes("compile-worker")) return;
      this.addEventListener("message", ({ data }) => (window.compileTime = Number(/"elapsed_ms":([\d.]+)}$/.exec(data.slice(-60))?.[1])));
      window.compileAgain = () =>
        new Promise((resolve) => {
          this.addEventListener("message", () => resolve(window.compileTime), { once: true });
          this.postMessage(this.lastRequest);
        });
    }

    postMessage(request, ...rest) {
      this.lastRequest = request;
      super.postMessage(request, ...rest);
    }
  };
}

/** Triton's milliseconds from IR to assembly, by kernel. */
function tritonTimes(target, folders) {
  const script = path.join(root, "bench/triton_compile_time.py");
  const output = execFileSync(process.env.TILESCOPE_PYTHON, [script, target, ...folders], { encoding: "utf8" });
  return output.trim().split("\n").map((line) => Number(line.split("\t")[1]));
}

/** The compiler's time, and that from the key event to the end of the first frame that shows the new result. */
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
  return page.evaluate(async () => ({ panes: await window.latency, compiler: window.compileTime }));
}

/** The compiler's median time for the text as it stands, while the page draws nothing: as Triton is timed. */
async function compileAlone({ page }) {
  await page.waitForTimeout(SETTLING_MS);
  const times = [];
  while (times.length < WARM_UP + SAMPLES) times.push(await page.evaluate(() => window.compileAgain()));
  return quantile(times.slice(WARM_UP), 0.5);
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

async function reportLatency(ui, target) {
  const kernels = path.join(root, "bench/kernels");
  const folders = readdirSync(kernels).map((name) => path.join(kernels, name)).filter((folder) => existsSync(path.join(folder, "kernel.ttir")));
  const triton = process.env.TILESCOPE_PYTHON && tritonTimes(target, folders);
  const rows = [];
  for (const [index, folder] of folders.entries()) {
    await load(ui, folder, target);
    const times = [];
    while (times.length < WARM_UP + SAMPLES) times.push(await keystroke(ui));
    await ui.sees("Compiled in your browser");
    const [panes, compiler] = ["panes", "compiler"].map((part) => quantile(times.slice(WARM_UP).map((time) => time[part]), 0.5));
    const alone = await compileAlone(ui);
    const beside = triton && { Triton: triton[index], "Triton / compiler": triton[index] / compiler, "Triton / alone": triton[index] / alone };
    rows.push({ panes, compiler, alone, ...beside });
  }
  const summary = Object.fromEntries(Object.keys(rows[0]).map((column) => [column, geomean(rows.map((row) => row[column]))]));
  const rounded = (row) => Object.fromEntries(Object.entries(row).map(([column, value]) => [column, Number(value.toFixed(1))]));
  console.log(`${target}: keystroke to updated panes, the compiler's part of it, and the compiler alone; median of ${SAMPLES}, ms`);
  console.table({ ...Object.fromEntries(folders.map((folder, index) => [path.basename(folder), rounded(rows[index])])), geomean: rounded(summary) });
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
const prepare = (page) => page.addInitScript(watchCompiler);
const ui = await Playground.open(browser, host.url, { prepare });
await ui.page.waitForLoadState("networkidle");
for (const target of ["sm_90", "gfx942"]) await reportLatency(ui, target);
await reportSmoothness(ui, process.env.TILESCOPE_CORPUS);
await browser.close();
host.close();
