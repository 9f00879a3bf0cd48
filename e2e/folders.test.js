// The page opens what `tilescope check` does, and lists the kernels in it.
import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { read } from "./support/playground.js";
import { open } from "./support/suite.js";

const IMPORTS = "import triton\nimport triton.language as tl\n";
const fill = (name, value) => `\n@triton.jit\ndef ${name}(out):\n    tl.store(out + tl.arange(0, 512), ${value})\n`;
const SCALE = read("cli/tests/kernels/scale.ttir");
const INDUCTOR = `triton_poi_0 = async_compile.triton('triton_poi_0', '''
${IMPORTS}# 'device': DeviceProperties(type='hip', index=0, cc='gfx90a', major=9)${fill("triton_poi_0", "1.0")}''', device_str='cuda')
`;
const NOTEBOOK = JSON.stringify({
  cells: [
    { cell_type: "markdown", source: "Not Python" },
    { cell_type: "code", source: ["!pip install triton\n", IMPORTS] },
    { cell_type: "code", source: fill("in_a_cell", "2.0") },
  ],
});

// A trace may be a gzip member for each line.
const TRACE = Buffer.concat(
  [80, "gfx942"].map((arch) => {
    const payload = { metadata: { target: { arch }, num_warps: 2 }, file_content: { "traced.ttir": SCALE.replace("@scale", "@traced") } };
    return gzipSync(JSON.stringify({ event_type: "compilation", payload }) + "\n");
  }),
);

const FILES = {
  "pkg/__init__.py": "",
  "pkg/helpers.py": `${IMPORTS}\n@triton.jit\ndef seven():\n    return 7.0\n`,
  "pkg/ops/kernels.py": `${IMPORTS}from ..helpers import seven\n${fill("plain", "1.0")}${fill("imported", "seven()")}`,
  "pkg/host.py": "import torch\nfrom .ops.kernels import plain\nplain[(1,)](torch.empty(512, dtype=torch.float64))\n",
  "pkg/unreadable.ipynb": '{"cells": "triton.jit"}',
  ".venv/hidden.py": IMPORTS + fill("hidden", "1.0"),
  "notes.ipynb": NOTEBOOK,
  "output_code.py": INDUCTOR,
  "cache/K3Y/cached.ttir": SCALE.replace("@scale", "@cached"),
  "cache/K3Y/cached.json": JSON.stringify({ target: { arch: 80 }, num_warps: 2, num_stages: 5 }),
  "recorded/one/recording.json": '{"version": 1, "launches": 1, "has_tensors": false}',
  "recorded/one/kernel.ttir": SCALE.replace("@scale", "@recorded"),
  "recorded/one/kernel.py": `${IMPORTS}\n@triton.jit\ndef recorded(out, N: tl.constexpr):\n    tl.store(out + tl.arange(0, N), 1.0)\n`,
  "recorded/one/source.json": JSON.stringify({ kernel: "recorded", signature: { out: "*bf16" }, constants: { N: 32 } }),
  "recorded/one/launch.json": JSON.stringify({ grid: [3, 1, 1], args: [{ buffer: "out" }], buffers: { out: { dtype: "bf16", len: 32, init: "zeros" } } }),
};

function project(t) {
  const folder = mkdtempSync(path.join(tmpdir(), "tilescope-"));
  t.after(() => rmSync(folder, { recursive: true }));
  for (const [name, text] of Object.entries(FILES)) {
    mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    writeFileSync(path.join(folder, name), text);
  }
  return folder;
}

test("a folder's kernels are listed and opened", async (t) => {
  const ui = await open(t);
  const { page } = ui;
  const folder = project(t);
  const list = page.getByRole("dialog", { name: "Kernels" });
  const names = () => list.locator("tbody th").allInnerTexts();
  const isCompiled = async (name) => {
    await ui.sees(new RegExp(`(def.|@)${name}`), page.locator("#source"));
    await ui.settled();
    assert.match(await ui.listing(), new RegExp(name));
  };
  const pick = async (name) => {
    if (!(await list.isVisible())) await ui.click("Kernels");
    await list.getByRole("button", { name, exact: true }).click();
    await isCompiled(name);
  };
  const ALL = ["cached", "in_a_cell", "triton_poi_0", "plain", "imported", "recorded"];

  await t.test("each kernel is listed once, with what could not be read", async () => {
    await page.getByLabel("Open folder").setInputFiles(folder);
    await ui.sees("6 kernels", list);
    assert.deepEqual(await names(), ALL);
    await ui.sees("1 file could not be read", list);
    await list.getByLabel("Filter the kernels").fill("OPS/");
    await ui.sees("2 kernels", list);
    await list.getByLabel("Filter the kernels").fill("");
  });

  await t.test("a package's kernel brings its imports, into drafts, links and runs", async () => {
    await pick("imported");
    const assembly = await ui.listing();
    assert.match(assembly, /40E00000|1088421888/i);
    assert.match(await page.locator("#imports").getAttribute("title"), /pkg\/helpers\.py/);
    const fresh = await open(t, await ui.share());
    assert.equal(await fresh.listing(), assembly);
    await fresh.replace("512", "1024");
    await fresh.reload();
    await fresh.sees("Compiled in your browser");
    await fresh.show("Run");
    assert.doesNotMatch(await fresh.run(), /failed/);
  });

  await t.test("a launch in another file gives the arguments", async () => {
    await pick("plain");
    await ui.sees("launch", page.locator(".arguments"));
    assert.equal(await page.getByLabel("Type of out").inputValue(), "*fp64");
  });

  await t.test("Triton's cache, Inductor and a recording say how to compile", async () => {
    await pick("cached");
    const options = await Promise.all(["Target", "Warps", "Stages"].map((name) => ui.select(name).inputValue()));
    assert.deepEqual(options, ["sm_80", "2", "5"]);
    await pick("triton_poi_0");
    assert.equal(await ui.select("Target").inputValue(), "gfx90a");
    await pick("recorded");
    assert.equal(await page.getByLabel("Type of out").inputValue(), "*bf16");
    await ui.show("Run");
    assert.deepEqual(JSON.parse(await page.getByLabel("Launch").inputValue()).grid, [3, 1, 1]);
  });

  await t.test("a notebook or Inductor's file opens alone too", async () => {
    await page.getByLabel("Open file").setInputFiles(path.join(folder, "notes.ipynb"));
    await isCompiled("in_a_cell");
    await page.getByLabel("Open file").setInputFiles(path.join(folder, "output_code.py"));
    await isCompiled("triton_poi_0");
    assert.equal(await ui.select("Target").inputValue(), "gfx90a");
  });

  await t.test("a trace lists each of its builds", async () => {
    await page.getByLabel("Open file").setInputFiles({ name: "log.bin.ndjson", mimeType: "application/gzip", buffer: TRACE });
    await list.getByRole("row", { name: "gfx942, 2 warps" }).getByRole("button").click();
    await isCompiled("traced");
    assert.equal(await ui.select("Target").inputValue(), "gfx942");
  });

  await t.test("a folder may be dropped", async () => {
    const session = await page.context().newCDPSession(page);
    const data = { items: [], files: [folder], dragOperationsMask: 1 };
    for (const type of ["dragEnter", "dragOver", "drop"]) await session.send("Input.dispatchDragEvent", { type, x: 300, y: 300, data });
    await ui.sees("6 kernels", list);
    assert.deepEqual(await names(), ALL);
  });
});

test("a syntax error does not blank the rest of the file", async (t) => {
  const ui = await open(t);
  await ui.paste(`${IMPORTS}${fill("first", "1.0")}${fill("second", "2.0")}\ndef host(x):\n    return x\n`);
  const line = await ui.replace("return x", "return x +");
  assert.deepEqual((await ui.markers()).filter(({ severity }) => severity === "Error").map(({ line, code }) => [line, code]), [[line, "syntax"]]);
  await ui.replace("def first", "def still_first");
  assert.match(await ui.listing(), /\.entry still_first/);

  // An error in the kernel itself does not turn the page to another.
  await ui.replace("1.0", "1.0 +");
  await ui.sees("Stale", ui.code());
  assert.match(await ui.listing(), /\.entry still_first/);
});
