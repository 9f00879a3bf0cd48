// Each example, in each of its languages, says what examples/gallery.json expects of it and computes the right result.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { read } from "./support/playground.js";
import { root } from "./support/servers.js";
import { open } from "./support/suite.js";

const examples = JSON.parse(read("examples/gallery.json"));
const files = readdirSync(path.join(root, "examples")).filter((name) => /\.(ttir|ttgir|py)$/.test(name));

test("the gallery", async (t) => {
  const ui = await open(t);

  await t.test("a newcomer sees the first example, and a list of them all", async () => {
    await ui.page.getByRole("heading", { name: examples[0].title }).waitFor();
    await ui.click("Examples");
    const links = ui.page.getByRole("dialog").getByRole("link");
    assert.deepEqual(await links.allInnerTexts(), examples.map(({ title }) => title));
    assert.ok(examples.length >= 20);
    await links.last().click();
    await ui.page.getByRole("heading", { name: examples.at(-1).title }).waitFor();
  });

  await ui.show("Run");
  await ui.choose("Device", "page emulator");
  for (const file of files) {
    await t.test(file, async () => {
      const { expect = [], absent = [], fails = false, deadlocks = false, launch } = examples.find(({ slug }) => slug === path.parse(file).name);
      await ui.goTo(`#example=${file}`);
      assert.equal(await ui.source(), read(`examples/${file}`));
      const markers = await ui.markers();
      const codes = markers.map(({ code }) => code);
      assert.equal(markers.some(({ severity }) => severity === "Error"), fails, String(codes));
      assert.deepEqual(expect.filter((code) => !codes.includes(code)), [], "missing");
      assert.deepEqual(absent.filter((code) => codes.includes(code)), [], "not expected");
      if (launch) assert.match(await ui.run(), deadlocks ? /deadlock/ : /devices agree/);
    });
  }
});
