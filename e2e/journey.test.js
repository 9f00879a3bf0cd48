// The main job, from end to end, through the real daemon.
import assert from "node:assert/strict";
import { test } from "node:test";
import { read } from "./support/playground.js";
import { daemon } from "./support/servers.js";
import { open } from "./support/suite.js";

test("paste a matmul, change target, break it, run on the daemon, and share", async (t) => {
  const server = await daemon();
  t.after(server.close);
  const token = new URL(server.url).hash.replace("#token=", "");
  const ui = await open(t, server.url);
  assert.ok(token && !ui.page.url().includes(token), "the token leaves the address bar");

  await ui.paste(read("bench/kernels/matmul-f16/kernel.ttir"));
  await ui.choose("Warps", "8");
  await ui.show("Remarks");
  await ui.sees(/wgmma/, ui.page.locator("[data-code=dot-matrix-unit]"));
  assert.match(await ui.listing(), /\.target sm_90[^]*wgmma\.mma_async/);

  await ui.choose("Target", "gfx942");
  await ui.sees(/v_mfma/, ui.page.locator("[data-code=dot-matrix-unit]"));
  assert.match(await ui.listing(), /v_mfma_f32/);

  const line = await ui.replace("tt.dot", "tt.dott");
  const errors = (await ui.markers()).filter(({ severity }) => severity === "Error");
  assert.deepEqual(errors.map((error) => error.line), [line]);
  await ui.page.locator(".squiggly-error").first().waitFor();

  await ui.paste(read("examples/vector-add.ttir"));
  const submitted = ui.page.waitForResponse((response) => response.request().method() === "POST" && response.ok());
  const outcome = await ui.run();
  await submitted;
  assert.match(outcome, /Interpreter · 127\.0\.0\.1/);
  assert.match(outcome, /out : f16\s+[1-9]\d* of \d+/);
  await ui.sees("has no GPU");

  const link = await ui.share();
  const fresh = await open(t, link);
  assert.equal(await fresh.source(), await ui.source());
  assert.equal(await fresh.listing(), await ui.listing());
  assert.equal(await fresh.select("Target").inputValue(), "gfx942");
  assert.equal(await fresh.select("Warps").inputValue(), "8");
  await fresh.page.getByRole("tab", { name: "Run", selected: true }).waitFor();
});
