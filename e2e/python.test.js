import assert from "node:assert/strict";
import { test } from "node:test";
import { read } from "./support/playground.js";
import { open } from "./support/suite.js";

const HALVE = `import triton
import triton.language as tl

@triton.jit
def halve(x, out):
    offsets = tl.arange(0, 512)
    half = tl.full((512,), 0.5, tl.float32)
    tl.store(out + offsets, tl.load(x + offsets) * half + 1)
`;

const TWO_KERNELS = `import triton
import triton.language as tl

@triton.jit
def first(out):
    tl.store(out, 1.0)

@triton.jit
def second(out, BLOCK: tl.constexpr = 128):
    tl.store(out + tl.arange(0, BLOCK), 2.0)
`;

test("Triton Python", async (t) => {
  const ui = await open(t);
  const { page } = ui;
  const enter = async (label, text) => {
    await page.getByLabel(label).fill(text);
    await page.getByLabel(label).press("Enter");
    await ui.settled();
  };

  await t.test("the page opens on Python, linked to its assembly and with hovers", async () => {
    assert.equal(await ui.source(), read("examples/welcome.py"));
    assert.equal(await page.getByLabel("Type of a", { exact: true }).inputValue(), "*fp16");
    await ui.cursorTo("tl.dot");
    assert.ok((await ui.litLines("listing")).some((line) => line.includes("wgmma.mma_async")));
    assert.match(await ui.hover("offsets ="), /tensor<64x64xi32>/);
  });

  await t.test("a stray f64 is found on its line, and its fix takes FP64 out of the PTX", async () => {
    await ui.paste(HALVE);
    assert.doesNotMatch(await ui.listing(), /\.f64/);
    const line = await ui.replace("tl.float32", "tl.float64");
    assert.equal((await ui.markers()).find(({ code }) => code === "fp64-promotion")?.line, line);
    assert.match(await ui.listing(), /\.f64/);
    await page.locator("[data-code=fp64-promotion]").getByRole("button", { name: /^Fix/ }).first().click();
    await ui.settled();
    assert.match(await ui.source(), /0\.5, tl\.float32/);
    assert.doesNotMatch(await ui.listing(), /\.f64/);
  });

  await t.test("the form picks a kernel, marks its guesses and sets its arguments", async () => {
    await ui.paste(TWO_KERNELS);
    await ui.choose("Kernel", "second");
    assert.match(await ui.listing(), /\.entry second/);
    assert.equal(await page.getByLabel("Value of BLOCK").inputValue(), "128");
    const guesses = () => page.locator(".field", { has: page.locator(".badge:visible") }).locator("code").allInnerTexts();
    assert.deepEqual(await guesses(), ["out:"]);
    await enter("Type of out", "*fp16");
    await enter("Value of BLOCK", "1024");
    assert.deepEqual(await guesses(), []);
    assert.match(await ui.listing(), /st\.global\.v4/);
    await page.getByLabel("out is divisible by 16").uncheck();
    await ui.settled();
    assert.doesNotMatch(await ui.listing(), /st\.global\.v4/);
  });

  await t.test("a fix promises divisibility through the form", async () => {
    await ui.show("Remarks");
    await page.locator("[data-code=narrow-access]").getByRole("button", { name: /^Fix/ }).first().click();
    await ui.settled();
    assert.ok(await page.getByLabel("out is divisible by 16").isChecked());
    assert.match(await ui.listing(), /st\.global\.v4/);
  });

  await t.test("a link carries the language and the form", async () => {
    const fresh = await open(t, await ui.share());
    assert.equal(await fresh.listing(), await ui.listing());
    assert.equal(await fresh.page.getByLabel("Value of BLOCK").inputValue(), "1024");
  });

  await t.test("a fault lands on its Python line", async () => {
    await ui.show("Run");
    const launch = { grid: [1, 1, 1], args: [{ buffer: "out" }], buffers: { out: { dtype: "f16", len: 8, init: "zeros" } } };
    await page.getByLabel("Launch").fill(JSON.stringify(launch));
    assert.match(await ui.run(), /failed\s+line 10\b/);
  });

  await t.test("the generated IR can be edited as IR", async () => {
    await ui.show("Pipeline");
    await ui.click("Edit as IR");
    await ui.sees("Triton IR");
    assert.match(await ui.source(), /tt\.func public @second[^]*tensor<1024x!tt\.ptr<f16>>/);
    await ui.sees("Compiled in your browser");
  });

  await t.test("an argument can be fixed at 1, as Triton fixes a stride", async () => {
    await ui.show("Assembly");
    await ui.paste("@triton.jit\ndef strided(out, step):\n    tl.store(out + tl.arange(0, 1024) * step, 1.0)\n");
    assert.doesNotMatch(await ui.listing(), /st\.global\.v4/);
    await enter("Type of step", "1");
    assert.match(await ui.listing(), /st\.global\.v4/);
    await enter("Value of step", "i64");
    assert.equal(await page.getByLabel("Type of step").inputValue(), "i64");
  });

  await t.test("the names of triton.language are offered after tl.", async () => {
    await ui.cursorTo("1.0");
    await page.keyboard.type(" + tl.make_t");
    await page.locator(".suggest-widget").getByText("make_tensor_descriptor").first().waitFor();
  });
});
