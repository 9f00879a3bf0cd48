// The Timeline pane, and the panes on kernels that are compiled as they are written.
import assert from "node:assert/strict";
import { test } from "node:test";
import { read } from "./support/playground.js";
import { open } from "./support/suite.js";

const steps = (ui, row) => ui.page.locator(".trips tr", { has: ui.page.getByRole("rowheader", { name: row, exact: true }) }).locator(".step");

test("a deadlock shows where each partition is stuck, and goes when it is mended", async (t) => {
  const ui = await open(t, "#example=deadlock-before");
  await ui.show("Timeline");
  await ui.sees("deadlock", ui.page.locator("#timeline-fault"));
  const stuck = ui.page.locator(".step.stuck");
  assert.deepEqual(await stuck.locator(".slot").allInnerTexts(), ["full[0]", "empty[0]"]);
  await stuck.last().click();
  assert.match((await ui.litLines("source"))[0], /mbarrier\.wait\(empty/);

  await ui.replace("empty.index(slot), lap & 1", "empty.index(slot), (lap & 1) ^ 1");
  const refill = steps(ui, "trip 2").filter({ hasText: "waits at empty[0]" });
  assert.match(await refill.innerText(), /for the arrival at empty\[0\] \(default partition, trip 0\)/);
  assert.equal(await ui.page.locator("#timeline-fault").count(), 0);
  await refill.hover();
  assert.match(await steps(ui, "trip 0").and(ui.page.locator(".awaited")).innerText(), /arrives at empty\[0\]/);
});

test("the timeline is of the stages that were compiled", async (t) => {
  const ui = await open(t, "#example=matmul");
  await ui.show("Timeline");
  await ui.sees("3 slots of shared memory");
  await ui.choose("Stages", "4");
  await ui.sees("4 slots of shared memory");
  await ui.goTo("#example=softmax");
  await ui.sees("runs no loop that is specialised, or pipelined");
});

test("Triton's .ttgir brings its own target, warps and stages", async (t) => {
  const ui = await open(t);
  await ui.choose("Target", "gfx942");
  await ui.choose("Warps", "8");
  await ui.paste(read("examples/triton-ttgir.ttgir"));
  assert.equal(await ui.select("Target").inputValue(), "sm_90");
  assert.equal(await ui.page.locator("#language").innerText(), "TritonGPU IR");
  await ui.sees("Stages as written");
  await ui.sees("4 × 32");

  await ui.show("Targets");
  await ui.sees("wgmma", ui.analysis());
  assert.deepEqual(await ui.analysis().getByRole("rowheader").allInnerTexts(), ["sm_90"]);
  await ui.show("Timeline");
  await ui.sees("3 mbarriers");
  await ui.show("Memory");
  await ui.sees("Without reuse");
  await ui.show("Layout");
  await ui.analysis().locator("canvas").first().waitFor();
  await ui.show("Banks");
  await ui.analysis().locator(".banks").first().waitFor();
});
