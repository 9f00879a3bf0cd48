// The page and its runners, when they work and when they do not.
import assert from "node:assert/strict";
import { test } from "node:test";
import { mockRunner } from "./support/mock-runner.js";
import { daemon, dist, listen, standInRocm } from "./support/servers.js";
import { open } from "./support/suite.js";

const EXAMPLE = "#example=welcome.ttir";

/** Opens the Run pane on a page that may call `servers`. The browser logs each request that fails, and here some must. */
async function openRunPane(t, servers, { address = EXAMPLE, prepare } = {}) {
  const ui = await open(t, address, { allow: servers.map(({ origin }) => origin), failingRequests: true, prepare });
  await ui.show("Run");
  return ui;
}

async function addRunner(ui, { origin, token }) {
  await ui.click("Runners");
  await ui.page.getByLabel("Address").fill(`${origin}/#token=${token}`);
  await ui.click("Add");
  await ui.page.keyboard.press("Escape");
}

async function mocks(t, ...names) {
  const runners = await Promise.all(names.map((name) => mockRunner({ name, target: "sm_80" })));
  t.after(() => runners.forEach((runner) => runner.close()));
  return runners;
}

async function realDaemon(t, flags, env) {
  const server = await daemon(flags, env);
  t.after(server.close);
  const url = new URL(server.url);
  return { ...server, origin: url.origin, token: url.hash.replace("#token=", "") };
}

const offers = (ui, text) => ui.select("Device").locator("option", { hasText: text }).first().waitFor({ state: "attached" });

test("a runner that is added in one tab is kept when another tab adds one", async (t) => {
  const [first, second] = await mocks(t, "Mock A", "Mock B");
  const ui = await openRunPane(t, [first, second]);
  const other = await ui.anotherTab();
  await other.show("Run");
  await addRunner(ui, first);
  await offers(other, "Mock A");
  await addRunner(other, second);
  await offers(other, "Mock B");
  await ui.reload();
  await ui.show("Run");
  await offers(ui, "Mock A");
  await offers(ui, "Mock B");
});

test("a runner that never answers does not keep a kernel from running in the page", async (t) => {
  const silent = await listen(() => {});
  t.after(silent.close);
  const ui = await openRunPane(t, [silent]);
  await addRunner(ui, { ...silent, token: "any" });
  assert.match(await ui.run(), /Interpreter · this page/);
  await ui.sees("did not answer in time. Restart it");
});

test("a failed download of the compiler is tried again, and then told at once", async (t) => {
  let failures = Infinity;
  const prepare = (page) => page.context().route("**/compile-worker_bg.wasm", (route) => (failures-- > 0 ? route.abort() : route.continue()));
  const ui = await open(t, EXAMPLE, { prepare, failingRequests: true });
  await ui.sees("could not be downloaded; check the connection");
  failures = 1;
  await ui.reload();
  assert.match(await ui.listing(), /\.entry/);
});

test("each failure of a real runner names its remedy", async (t) => {
  await t.test("one that does not let the page in", async (t) => {
    const server = await realDaemon(t);
    const ui = await openRunPane(t, [server]);
    await addRunner(ui, server);
    await ui.sees(`Start the runner with --allow-origin ${new URL(ui.page.url()).origin}`);
  });

  await t.test("one that has a new token, and then stops", async (t) => {
    const server = await realDaemon(t);
    const ui = await openRunPane(t, [server], { address: `${server.origin}/#token=stale` });
    await ui.sees("open the new address that it printed");
    await ui.goTo(`#token=${server.token}`);
    await ui.sees("has no GPU");
    assert.match(await ui.run(), /Interpreter · 127\.0\.0\.1[^]*of \d+/);

    await server.close();
    const outcome = await ui.run();
    assert.match(outcome, /no runner answered\. Start `?tilescope serve`? there/);
    assert.doesNotMatch(await ui.page.locator("body").innerText(), /wasm-function|TypeError|JsValue/);
  });

  await t.test("one that was given its token, which its own page asks for", async (t) => {
    const server = await realDaemon(t, undefined, { TILESCOPE_TOKEN: "chosen-token" });
    const ui = await open(t, server.url);
    await ui.show("Run");
    await ui.sees("needs its token");
    await ui.page.getByLabel("Its token").fill("chosen-token");
    await ui.click("Connect");
    await ui.sees("has no GPU");
    assert.match(await ui.run(), /Interpreter · 127\.0\.0\.1/);
  });
});

test("a run outlasts passing failures, and ends with its page", async (t) => {
  const [runner] = await mocks(t, "Mock A");
  const ui = await openRunPane(t, [runner]);
  await addRunner(ui, runner);
  await offers(ui, "Mock A");

  await t.test("a 502 or a 429 is retried", async () => {
    runner.failures = { POST: [502, 429], GET: [502] };
    assert.match(await ui.run(), /100 µs/);
    assert.deepEqual([runner.failures, runner.jobs.length], [{ POST: [], GET: [] }, 1]);
  });

  await t.test("a reload cancels the job", async () => {
    runner.hold = true;
    await ui.click("Run");
    await ui.sees("Queued: behind 1 job");
    const cancelled = runner.nextCancel();
    await ui.reload();
    assert.equal(await cancelled, "1");
  });
});

test("Run does not move to another GPU when its own is down", async (t) => {
  const [first, second] = await mocks(t, "Mock A", "Mock B");
  const ui = await openRunPane(t, [first, second]);
  await addRunner(ui, first);
  await addRunner(ui, second);
  await offers(ui, "Mock B");
  assert.match(await ui.run(), /Mock A[^]*100 µs/);

  first.down = true;
  await ui.reload();
  assert.match(await ui.run(), /failed[^]*a proxy answered 502/);
  await offers(ui, "unavailable");
  assert.equal(await ui.select("Device").inputValue(), `${first.origin} cuda:0`);
  assert.deepEqual(second.jobs, []);

  first.down = false;
  assert.match(await ui.run(), /Mock A[^]*100 µs/);
});

test("a long run in the page shows its progress, and how to shorten it", async (t) => {
  const ui = await openRunPane(t, [], { address: "#example=matmul.ttir" });
  const launch = ui.page.getByLabel("Launch", { exact: true });
  await ui.page.waitForFunction((field) => field.value, await launch.elementHandle());
  const edited = JSON.parse(await launch.inputValue());
  edited.grid[2] = 60000;
  await launch.fill(JSON.stringify(edited));
  await ui.click("Run");
  await ui.sees(/\d+ of \d+ programs done\. To shorten the launch/);
});

test("the page times and sweeps through the real daemon, on the HIP stand-in", async (t) => {
  const rocm = await standInRocm(t);
  if (!rocm) return t.skip("it needs TILESCOPE_HIP_STAND_IN and TILESCOPE_LLVM_BIN");
  const server = await realDaemon(t, ["--site", dist], { ROCM_PATH: rocm, HIP_STAND_IN_ARCH: "gfx942" });
  const ui = await open(t, server.url, { failingRequests: true });
  await ui.goTo("#example=vector-add.py");
  await ui.show("Run");
  await offers(ui, "Stand-in (hip:0)");

  assert.match(await ui.run(), /cannot run code for sm_90[^]*Choose its own target, gfx942/);
  await ui.choose("Target", "gfx942");
  const outcome = await ui.run();
  assert.match(outcome, /Stand-in \(hip:0\)[^]*µs[^]*Distribution/);
  assert.match(outcome, /devices agree/);

  for (const [name, values] of [["Warps", "1, 4"], ["Stages", "2"], ["MFMA sizes", "16"]]) {
    await ui.analysis().getByRole("textbox", { name }).fill(values);
  }
  await ui.click("Sweep");
  await ui.button("Sweep").waitFor({ timeout: 120_000 });
  assert.equal(await ui.page.locator("#sweep .meter").count(), 2);
  // The stand-in's clock counts instructions, and one wave repeats less of the index arithmetic than four.
  assert.match(await ui.page.locator("#sweep .chosen").innerText(), /warps 1[^]*µs · fastest/);
});
