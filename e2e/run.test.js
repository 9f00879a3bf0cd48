import assert from "node:assert/strict";
import { test } from "node:test";
import { inflateSync } from "node:zlib";
import { mockRunner } from "./support/mock-runner.js";
import { read } from "./support/playground.js";
import { open } from "./support/suite.js";

test("with no runner, kernels run in the page", async (t) => {
  const ui = await open(t, "#example=prefix-sum.ttir");
  const launch = ui.page.getByLabel("Launch");
  const editLaunch = async (change) => {
    const edited = JSON.parse(await launch.inputValue());
    change(edited);
    await launch.fill(JSON.stringify(edited));
  };

  await t.test("the interpreter gives the outputs of an edited launch", async () => {
    await ui.show("Run");
    await ui.sees("With no GPU");
    await editLaunch(({ buffers }) => (buffers.x.init = { fill: 2 }));
    assert.match(await ui.run(), /out : i32\s+2048 of 2048\s+2(\.00)? to 2048\s+2, 4, 6, 8/);
  });

  await t.test("the emulator is compared with the interpreter", async () => {
    await ui.choose("Device", "page emulator");
    assert.match(await ui.run(), /devices agree[^]*2, 4, 6, 8/);
  });

  await t.test("a fault is shown at its line on either device", async () => {
    await editLaunch(({ buffers }) => (buffers.out.len = 1024));
    const line = await ui.cursorTo("tt.store");
    for (const device of ["page emulator", "page interpreter"]) {
      await ui.choose("Device", device);
      assert.match(await ui.run(), new RegExp(`failed\\s+line ${line}\\b`));
      assert.ok((await ui.markers()).some((marker) => marker.code === "run" && marker.line === line));
    }
  });

  await t.test("a broken launch says where", async () => {
    await launch.fill('{\n"grid": [1, 1, 1],,\n}');
    await ui.sees(/line 2/, ui.page.locator("#launch-problem"));
  });

  await t.test("a long run is cancelled, and a pasted kernel then runs with the launch proposed for it", async () => {
    await ui.goTo("#example=matmul.ttir");
    await editLaunch((edited) => (edited.grid[2] = 200));
    await ui.click("Run");
    await ui.sees("Running in");
    await ui.click("Cancel");
    await ui.paste(read("bench/kernels/softmax-f16/kernel.ttir"));
    await ui.sees("proposed");
    assert.match(await ui.run(), /out : f16\s+[1-9]\d* of/);
  });
});

test("with runners, kernels are timed", async (t) => {
  const [ampere, ada] = await Promise.all([mockRunner({ name: "Mock A", target: "sm_80" }), mockRunner({ name: "Mock B", target: "sm_89" })]);
  t.after(() => [ampere, ada].forEach((runner) => runner.close()));
  const ui = await open(t, "#example=welcome.ttir", { allow: [ampere.origin, ada.origin] });
  const { page } = ui;

  await t.test("runners are remembered, and a device brings its target", async () => {
    await ui.show("Run");
    await ui.click("Runners");
    await page.getByLabel("Address").fill(ampere.origin);
    await page.getByLabel("Token").fill(ampere.token);
    await ui.click("Add");
    await page.getByLabel("Address").fill(`${ada.origin}/#token=${ada.token}`);
    await ui.click("Add");
    await ui.sees("Mock B · sm_89");
    await ui.reload();
    await ui.choose("Device", `${ada.origin} cuda:0`);
    assert.equal(await ui.select("Target").inputValue(), "sm_89");
    await ui.choose("Device", `${ampere.origin} cuda:0`);
    assert.equal(await ui.select("Target").inputValue(), "sm_80");
  });

  await t.test("a link with the Run pane open starts no job, and holds no token", async () => {
    const link = await ui.share();
    await page.goto("about:blank");
    await page.goto(link);
    await ui.select("Device").locator("option", { hasText: "Mock A" }).waitFor({ state: "attached" });
    await ui.settled();
    assert.deepEqual([ampere.jobs, ada.jobs], [[], []]);
    const held = inflateSync(Buffer.from(link.split("#v1=")[1], "base64url")).toString();
    assert.ok(held.includes("scaled_product") && !held.includes(ampere.token) && !held.includes(ampere.origin));
  });

  await t.test("a timing comes with its distribution, rates and roofline", async () => {
    assert.match(await ui.run(), /100 µs[^]*1000 GB\/s[^]*10\.0 TFLOP\/s[^]*Distribution[^]*50% of the bandwidth limit/);
    assert.equal(ampere.jobs[0].options.target, "sm_80");
  });

  await t.test("a run is compared with the pinned one", async () => {
    await ui.click("Pin run");
    assert.match(await ui.run(), /too close to call/);
    await ui.choose("Warps", "8");
    assert.match(await ui.run(), /2\.00x faster against the pinned 100 µs/);
  });

  await t.test("a sweep charts each configuration", async () => {
    await ui.click("Sweep");
    await ui.button("Sweep").waitFor();
    assert.equal(await page.locator("#sweep .meter").count(), 12);
    assert.match(await page.locator("#sweep .chosen").first().innerText(), /warps 8[^]*50\.0 µs · fastest/);
    await ui.click("warps 2, stages 1");
    assert.equal(await ui.select("Warps").inputValue(), "2");
  });

  await t.test("a sweep of a block size gives each its own grid, and sets aside those that do other work", async () => {
    const python = await open(t, `#example=vector-add.py`, { allow: [ada.origin] });
    await python.show("Run");
    await python.click("Runners");
    await python.page.getByLabel("Address").fill(`${ada.origin}/#token=${ada.token}`);
    await python.click("Add");
    await python.sees("Mock B · sm_89");
    await python.reload();
    await python.choose("Device", `${ada.origin} cuda:0`);
    const field = (name) => python.page.locator("#swept-constants").getByLabel(name);
    const sweep = async (grid, text) => {
      await field("Grid").fill(grid);
      await python.click("Sweep");
      await python.sees(text);
      await python.button("Sweep").waitFor();
    };
    await field("BLOCK").fill("256, 1024");
    await sweep("4", "other work: it changes 1024 elements");
    assert.equal(await python.page.locator("#sweep .meter").count(), 12);
    await sweep("", "grid 16x1x1");
    assert.equal(await python.page.locator("#sweep .meter").count(), 24);
    await python.click("BLOCK=256, grid 16x1x1, warps 8, stages 1");
    assert.equal(await python.page.getByLabel("Value of BLOCK").inputValue(), "256");
    assert.deepEqual(JSON.parse(await python.page.getByLabel("Launch", { exact: true }).inputValue()).grid, [16, 1, 1]);
  });

  await t.test("cancelling reaches the runner", async () => {
    ampere.hold = true;
    await ui.click("Run");
    await ui.sees("Queued: behind 1 job");
    await Promise.all([page.waitForResponse((response) => response.request().method() === "DELETE"), ui.click("Cancel")]);
    assert.deepEqual(ampere.cancelled, [String(ampere.jobs.length - 1)]);
  });
});
