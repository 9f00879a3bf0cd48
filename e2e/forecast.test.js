// Triton's predicted time, and the ranking of a file's autotune configs.
import assert from "node:assert/strict";
import { test } from "node:test";
import { mockRunner } from "./support/mock-runner.js";
import { open } from "./support/suite.js";

const TUNED = `@triton.autotune([triton.Config({"BLOCK": b}, num_warps=w) for b in (1024, 256, 64) for w in (1, 4)], ["n"])
@triton.jit
def double(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2 * tl.load(x + at, at < n), at < n)

x = torch.rand(1 << 24)
double[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, torch.empty_like(x), x.numel())
`;

test("a newcomer's visit leaves out the worker that predicts, until it is asked for", async (t) => {
  const requested = [];
  const ui = await open(t, "", { prepare: (page) => page.context().on("request", (request) => requested.push(request.url())) });
  const hasWorker = () => requested.some((url) => url.includes("run-worker"));
  await ui.page.waitForTimeout(1000);
  assert.ok(!hasWorker());
  await ui.click("Predict its time");
  await ui.page.locator("#forecast").getByText("Bound by").waitFor();
  assert.ok(hasWorker());
});

test("configs are ranked with no runner, and with one the shortlist is timed", async (t) => {
  const runner = await mockRunner({ name: "Mock", target: "sm_90" });
  t.after(() => runner.close());
  const ui = await open(t, "", { allow: [runner.origin] });
  const ranking = ui.page.locator("#ranking");
  await ui.paste(TUNED);
  await ui.page.locator("#forecast").getByText("Bound by").waitFor();
  assert.match(await ui.page.locator("#forecast").innerText(), /Triton 3\.9's build, modelled[^]*Predicted time\s+[\d.]+ µs/);

  await ui.show("Run");
  await ui.click("Rank configurations");
  const shortlist = await ranking.getByLabel("Shortlist").inputValue();
  assert.equal(shortlist.match(/triton\.Config\(\{"BLOCK": \d+\}, num_warps=\d/g).length, 5);
  assert.match(await ranking.locator("tbody tr").last().innerText(), /^BLOCK=64 [^]*launch/);

  await ui.click("Runners");
  await ui.page.getByLabel("Address").fill(`${runner.origin}/#token=${runner.token}`);
  await ui.click("Add");
  await ui.sees("Mock · sm_90");
  await ui.reload();
  await ui.choose("Device", `${runner.origin} cuda:0`);
  await ui.click("Rank configurations");
  await ranking.locator("tbody tr:nth-child(5) td:nth-child(2)").filter({ hasNotText: "–" }).waitFor();
  await ui.sees("Each measured time says whose build it is");
  await ui.button("Start").waitFor();
  const measured = await ranking.locator("tbody td:nth-child(2)").allInnerTexts();
  assert.deepEqual(measured.map((cell) => cell.endsWith("µs")), [true, true, true, true, true, false]);
});
