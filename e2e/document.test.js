// The document in the page: its keys, focus, notices and results. Its rules are tested natively, in document/tests.
import assert from "node:assert/strict";
import { test } from "node:test";
import { mockRunner } from "./support/mock-runner.js";
import { read } from "./support/playground.js";
import { daemon } from "./support/servers.js";
import { open } from "./support/suite.js";

const TWO_KERNELS = `import triton
import triton.language as tl

def helper():
    pass

@triton.jit
def first(out):
    tl.store(out, 1.0)

@triton.jit
def second(out, n, BLOCK: tl.constexpr = 128):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2.0, at < n)
`;

const launchOf = (n, len = 1024) => JSON.stringify({ grid: [8], args: [{ buffer: "out" }, n], buffers: { out: { dtype: "f32", len } } });

const field = (ui, label) => ui.page.getByLabel(label, { exact: true });

async function enter(ui, label, text) {
  await field(ui, label).fill(text);
  await field(ui, label).press("Enter");
  await ui.settled();
}

async function press(ui, keys) {
  await ui.page.keyboard.press(keys);
  await ui.settled();
}

const undo = (ui) => press(ui, "ControlOrMeta+Z");

test("the form", async (t) => {
  const ui = await open(t);
  const { page } = ui;

  await t.test("it shows what was compiled, and where each value came from", async () => {
    await enter(ui, "Type of scale", "fp32");
    assert.equal(await field(ui, "Type of scale").inputValue(), "fp64");
    assert.deepEqual(await page.locator(".field .origin").allInnerTexts(), ["set", "set", "set", "annotation"]);
    await ui.sees("its annotation holds");
    await ui.click("Forget it");
    assert.equal(await page.locator(".unused").count(), 0);
  });

  await t.test("a renamed parameter keeps its type, until it is reset", async () => {
    await ui.replace("a, b, c", "a_ptr, b, c");
    await ui.replace("a + offsets", "a_ptr + offsets");
    await ui.sees("Compiled in your browser");
    assert.equal(await field(ui, "Type of a_ptr").inputValue(), "*fp16");
    await ui.click("Reset all");
    assert.equal(await field(ui, "Type of a_ptr").inputValue(), "*fp32");
  });

  await t.test("a field keeps the focus when a number is typed over its type, and undo works from it", async () => {
    await ui.paste(TWO_KERNELS);
    await ui.choose("Kernel", "second");
    await enter(ui, "Type of n", "1");
    assert.equal(await page.evaluate(() => document.activeElement.ariaLabel), "Value of n");
    await undo(ui);
    assert.equal(await field(ui, "Type of n").inputValue(), "i32");
  });

  await t.test("a field is as wide as a descriptor's type", async () => {
    await enter(ui, "Type of out", "tensordesc<fp16[128, 128]>");
    assert.ok(await field(ui, "Type of out").evaluate((input) => input.scrollWidth <= input.clientWidth));
    await ui.click("Reset out");
    assert.equal(await page.evaluate(() => document.activeElement.value), "*fp32");
  });

  await t.test("a launch that breaks a guessed ÷16 offers to untick it", async () => {
    await ui.show("Run");
    await field(ui, "Launch").fill(launchOf(1000));
    assert.match(await ui.run(), /failed/);
    await ui.click("Untick ÷16 for n, and run again");
    await ui.sees("1000 of 1024");
    assert.equal(await field(ui, "n is divisible by 16").isChecked(), false);
  });

  await t.test("a fault's marker goes when the launch is mended", async () => {
    const faults = async () => (await ui.markers()).filter(({ code }) => code === "run").length;
    await field(ui, "Launch").fill(launchOf(1000, 8));
    await ui.run();
    assert.equal(await faults(), 1);
    await field(ui, "Launch").fill(launchOf(1000));
    await ui.sees("Stale", page.locator("#outcome"));
    assert.equal(await faults(), 0);
  });

  await t.test("a text with an error has no launch, and not the last kernel's", async () => {
    await ui.click("Propose a launch");
    await page.locator("#proposal").waitFor({ state: "attached" });
    await ui.paste("@triton.jit\ndef broken(p):\n    wrong\n");
    await page.getByPlaceholder("No launch can be proposed").waitFor();
    assert.equal(await field(ui, "Launch").inputValue(), "");
  });

  await t.test("the language is told from one line of IR, and can be switched", async () => {
    await ui.paste("module { tt.func public @k() { tt.return } }");
    assert.equal(await page.locator("#language").innerText(), "Triton IR");
    await ui.click("Read as Python");
    assert.equal(await page.locator("#language").innerText(), "Python");
  });

  await t.test("an MFMA size that is set stays in sight on any target", async () => {
    await ui.choose("Target", "gfx942");
    await ui.choose("MFMA size", "16");
    await ui.choose("Target", "sm_90");
    assert.equal(await ui.select("MFMA size").inputValue(), "16");
  });
});

test("undo", async (t) => {
  const ui = await open(t, "#example=narrow-access.py");
  const { page } = ui;
  const drafts = () => page.getByRole("list", { name: "Drafts" }).locator(".link").allInnerTexts();

  await t.test("straight after a fix to the arguments, and after a proposal", async () => {
    await ui.show("Remarks");
    await page.locator("[data-code=narrow-access]").getByRole("button", { name: /^Fix/ }).first().click();
    await ui.settled();
    assert.ok(await field(ui, "n is divisible by 16").isChecked());
    await undo(ui);
    assert.equal(await field(ui, "n is divisible by 16").isChecked(), false);

    await ui.show("Run");
    await field(ui, "Launch").fill("{ mine");
    await ui.click("Propose a launch");
    await undo(ui);
    assert.equal(await field(ui, "Launch").inputValue(), "{ mine");
  });

  await t.test("in the editor: typing, and the deletion of everything with its arguments", async () => {
    const before = await ui.source();
    const line = await ui.cursorTo("# One access");
    await page.keyboard.type("größer");
    await ui.cursorTo("import");
    await undo(ui);
    assert.equal(await ui.source(), before);
    assert.equal(await ui.cursorLine(), line);
    await press(ui, "ControlOrMeta+Shift+Z");
    assert.match(await ui.source(), /größer/);
    await press(ui, "ControlOrMeta+A");
    await press(ui, "Delete");
    await undo(ui);
    assert.equal(await field(ui, "Type of x").inputValue(), "*fp16");
    assert.equal(await field(ui, "Launch").inputValue(), "{ mine");
  });

  await t.test("straight after Strip loc", async () => {
    const kernel = read("bench/kernels/softmax-f16/kernel.ttir");
    await ui.paste(kernel);
    await field(ui, "Launch").fill("{ its own");
    await ui.click("Strip loc(…)");
    await undo(ui);
    assert.equal(await ui.source(), kernel);
    assert.equal(await field(ui, "Launch").inputValue(), "{ its own");
  });

  await t.test("a double click deletes one draft, which comes back", async () => {
    await ui.paste(TWO_KERNELS);
    await ui.click("Examples");
    assert.deepEqual(await drafts(), ["first", "softmax", "vector_add"]);
    await ui.button("Delete softmax").dblclick();
    assert.deepEqual(await drafts(), ["first", "vector_add"]);
    await ui.click("Undo deleting softmax");
    assert.deepEqual(await drafts(), ["first", "softmax", "vector_add"]);
  });

  await t.test("the open draft stays deleted when a tab is clicked", async () => {
    await ui.click("Delete first");
    await ui.click("Close");
    await ui.show("Memory");
    await ui.reload();
    assert.equal(await ui.source(), TWO_KERNELS);
    await ui.click("Examples");
    assert.deepEqual(await drafts(), ["softmax", "vector_add"]);
    await ui.click("Close");
  });

  await t.test("a notice goes when the user moves on", async () => {
    await ui.goTo("#example=none");
    await ui.sees("no example called");
    await ui.replace("1.0", "1.5");
    assert.equal(await page.locator("#notices").innerText(), "");
  });
});

test("results name their kernel, and go stale with it", async (t) => {
  const runner = await mockRunner({ name: "Mock", target: "sm_90" });
  t.after(runner.close);
  const prepare = (page) =>
    page.addInitScript((known) => localStorage.setItem("tilescope.runners.v1", known), JSON.stringify([{ url: runner.origin, token: runner.token }]));
  const ui = await open(t, "#example=vector-add.py", { allow: [runner.origin], prepare, viewport: { width: 1366, height: 768 } });
  const { page } = ui;
  const launch = async () => JSON.parse(await field(ui, "Launch").inputValue());

  await t.test("a double click on Start starts, and the result comes into sight", async () => {
    await ui.show("Run");
    await field(ui, "Grid").fill("cdiv(n, BLOCK)");
    runner.hold = true;
    await ui.button("Start").dblclick();
    await ui.sees("Queued");
    await ui.click("Cancel");
    runner.hold = false;
    await field(ui, "Grid").scrollIntoViewIfNeeded();
    await ui.run();
    await page.waitForFunction(() => {
      const { x, y } = document.getElementById("median").getBoundingClientRect();
      return document.elementFromPoint(x + 4, y + 4)?.id === "median";
    });
    await ui.click("Pin run");
  });

  await t.test("what a runner notes of a timing stands right under it", async () => {
    const addNote = async (route) => {
      const response = await route.fetch();
      const status = await response.json();
      await route.fulfill({ response, json: { ...status, report: { ...status.report, notes: ["too small to time"] } } });
    };
    await page.route("**/jobs/*", addNote, { times: 1 });
    assert.match(await ui.run(), /Pin run\s+too small to time/);
  });

  await t.test("a row that is adopted after n has changed keeps n, gets a grid to suit, and is undone", async () => {
    await page.locator("#swept-constants").getByLabel("BLOCK").fill("256");
    await ui.click("Sweep");
    await ui.sees("fastest");
    await ui.button("Sweep").waitFor();
    const smaller = { ...(await launch()), grid: [2, 1, 1] };
    smaller.args[3] = 2048;
    await field(ui, "Launch").fill(JSON.stringify(smaller));
    await ui.sees("Stale", page.locator("#sweep"));
    await page.locator("#sweep").getByRole("button", { name: /^BLOCK=256/ }).first().click();
    await ui.button("Reset BLOCK").waitFor();
    assert.deepEqual(await launch(), { ...smaller, grid: [8, 1, 1] });
    await undo(ui);
    assert.deepEqual(await launch(), smaller);
  });

  await t.test("another kernel can adopt no row, and is told whose the pin is", async () => {
    await ui.paste(TWO_KERNELS);
    assert.match(await page.locator("#sweep").innerText(), /vector_add\s+Stale: not the open kernel/);
    assert.equal(await page.locator("#sweep tbody button:enabled").count(), 0);
    assert.match(await ui.run(), /first[^]*against the pinned 100 µs of vector_add[^]*another kernel/);
    await page.locator("#pinned").getByRole("button", { name: "Unpin run" }).click();
    assert.equal(await page.locator("#comparison").count(), 0);
  });
});

test("a report in Markdown has the kernel, its arguments and its launch, and not the runner's address", async (t) => {
  const server = await daemon();
  t.after(server.close);
  const ui = await open(t, server.url);
  await ui.paste(TWO_KERNELS);
  await ui.choose("Kernel", "second");
  await enter(ui, "Value of BLOCK", "64");
  await ui.click("Copy as Markdown");
  await ui.sees("Copied a report");
  const report = await ui.clipboard();
  assert.match(report, /the kernel `second`[^]*"constants":\{"BLOCK":64\}[^]*Launch, as Tilescope proposed it[^]*"grid"/);
  assert.ok(!report.includes(new URL(server.url).host));
  const reader = await open(t, report.match(/#v1=[\w-]+/)[0]);
  assert.equal(await reader.listing(), await ui.listing());
});

test("drafts that the first release saved open whole", async (t) => {
  const saved = JSON.parse(read("e2e/fixtures/drafts-v1.json"));
  const prepare = (page) => page.addInitScript((all) => all.forEach(({ key, value }) => localStorage.setItem(key, value)), saved);
  const ui = await open(t, "", { prepare });
  for (const { kernel, value } of saved) {
    const { link } = JSON.parse(value);
    await ui.click("Examples");
    await ui.click(kernel);
    assert.equal(await ui.source(), link.source);
    assert.equal(await ui.select("Target").inputValue(), link.options.target);
    const tabs = await ui.page.getByRole("tab", { selected: true }).allInnerTexts();
    assert.deepEqual(tabs.map((tab) => tab.toLowerCase()), link.panes);
    await ui.show("Run");
    assert.equal(await field(ui, "Launch").inputValue(), link.launch);
  }
});
