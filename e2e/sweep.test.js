// Proposed launches and sweeps: what they test, and what they claim.
import assert from "node:assert/strict";
import { test } from "node:test";
import { mockRunner } from "./support/mock-runner.js";
import { read } from "./support/playground.js";
import { daemon, dist, standInRocm } from "./support/servers.js";
import { open } from "./support/suite.js";

const ROW_MAXIMUM = `@triton.jit
def row_maximum(x, out, cols, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(out + tl.program_id(0), tl.max(tl.load(x + tl.program_id(0) * cols + at, at < cols, -1e9)))

x = torch.rand(8, 1024)
row_maximum[(x.shape[0],)](x, torch.empty(8), x.shape[1], BLOCK=1024)
`;

const HOST = `
def add(x, y, out):
    vector_add[lambda meta: (triton.cdiv(out.numel(), meta["BLOCK"]),)](x, y, out, out.numel())
`;

const swept = (ui, name) => ui.page.locator("#swept-constants").getByLabel(name);
const rows = (ui) => ui.page.locator("#sweep tbody tr").allInnerTexts();

async function sweep(ui) {
  await ui.click("Sweep");
  await ui.button("Sweep").waitFor({ timeout: 120_000 });
}

test("the proposed launch passes a right kernel, and shows a missing mask", async (t) => {
  const ui = await open(t);
  await ui.paste(read("examples/vector-add.py"));
  await ui.show("Run");
  await ui.sees("which tests the masks");
  assert.doesNotMatch(await ui.run(), /failed/);
  await ui.replace("x + offsets, inside", "x + offsets");
  assert.match(await ui.run(), /failed[^]*of a buffer of[^]*The launch was proposed/);
});

test("a sweep on a mock GPU", async (t) => {
  const runner = await mockRunner({ name: "Mock", target: "sm_90" });
  t.after(() => runner.close());
  const ui = await open(t, "", { allow: [runner.origin] });
  await ui.paste(read("examples/vector-add.py") + HOST);
  await ui.show("Run");
  await ui.click("Runners");
  await ui.page.getByLabel("Address").fill(`${runner.origin}/#token=${runner.token}`);
  await ui.click("Add");
  await ui.sees("Mock · sm_90");
  await ui.reload();
  await ui.choose("Device", `${runner.origin} cuda:0`);

  await t.test("follows the file's grid from the proposed launch, and reads values parted by spaces", async () => {
    await swept(ui, "BLOCK").fill("1024 512");
    await sweep(ui);
    const labels = await rows(ui);
    assert.match(labels[0], /^BLOCK=1024, grid 3x1x1/);
    assert.match(labels.at(-1), /^BLOCK=512, grid 5x1x1/);
  });

  await t.test("ends with its verdict in sight, and outlives the next run", async () => {
    const verdict = ui.page.locator("#sweep-verdict");
    await ui.page.waitForFunction(() => {
      const { left, top, height } = document.getElementById("sweep-verdict").getBoundingClientRect();
      return document.elementFromPoint(left + 2, top + height / 2)?.id === "sweep-verdict";
    });
    await ui.run();
    assert.match(await verdict.innerText(), /^Best: BLOCK=1024, grid 3x1x1, warps 8/);
  });

  await t.test("checks results only while that is ticked", async () => {
    assert.equal(runner.jobs.at(-2).check, true);
    await ui.page.getByLabel("Check results").uncheck();
    await sweep(ui);
    assert.equal(runner.jobs.at(-1).check, false);
  });

  await t.test("names no fastest once cancelled", async () => {
    // The reference and two configurations are answered, and the third is kept waiting.
    const answered = runner.jobs.length + 3;
    Object.defineProperty(runner, "hold", { get: () => runner.jobs.length > answered });
    await ui.click("Sweep");
    await ui.sees("2 of 24 configurations have run");
    await ui.click("Cancel");
    assert.equal(await ui.page.locator("#sweep .meter").count(), 2);
    assert.doesNotMatch(await ui.page.locator("#sweep").innerText(), /fastest|Best/);
    assert.equal(await ui.page.locator("#sweep .chosen").count(), 0);
  });
});

test("a configuration that reads part of each row is not ranked", async (t) => {
  const rocm = await standInRocm(t);
  if (!rocm) return t.skip("it needs TILESCOPE_HIP_STAND_IN and TILESCOPE_LLVM_BIN");
  const server = await daemon(["--site", dist], { ROCM_PATH: rocm, HIP_STAND_IN_ARCH: "gfx942" });
  t.after(() => server.close());
  const ui = await open(t, server.url, { failingRequests: true });
  await ui.paste(ROW_MAXIMUM);
  await ui.choose("Target", "gfx942");
  await ui.show("Run");
  await swept(ui, "BLOCK").fill("256, 512, 1024");
  for (const [name, values] of [["Warps", "4"], ["Stages", "2"], ["MFMA sizes", ""]]) {
    await ui.analysis().getByRole("textbox", { name }).fill(values);
  }
  await sweep(ui);
  const [quarter, half, whole] = await rows(ui);
  assert.match(quarter, /other work: out differs from the reference's/);
  assert.match(half, /other work/);
  assert.match(whole, /grid 8x1x1[^]*µs · fastest/);
  const card = await ui.page.locator("#sweep").innerText();
  assert.match(card, /1 of 3 gave the outputs of the kernel as it is, and the interpreter confirms 1/);
  assert.match(card, /too small for its time to mean much/);
});
