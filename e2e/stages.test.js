// Each stage of tile IR that the Pipeline pane shows opens as a draft that compiles.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { read } from "./support/playground.js";
import { root } from "./support/servers.js";
import { open } from "./support/suite.js";

const examples = JSON.parse(read("examples/gallery.json"));
const files = readdirSync(path.join(root, "examples")).filter((name) => /\.(ttir|ttgir|py)$/.test(name));
const compiles = (file) => !examples.find(({ slug }) => slug === path.parse(file).name).fails;
// A file of `nvvm` ops is only checked, so it goes through no pass.
const hasStages = (file) => compiles(file) && !read(`examples/${file}`).includes("nvvm.mma.sync");

/** The stages before lowering. One that changed nothing has the text of the one before it. */
async function tileStages(ui) {
  const labels = await ui.select("After").locator("option").allInnerTexts();
  const lowered = labels.findIndex((label) => label.endsWith(". lower"));
  assert.ok(lowered > 0, String(labels));
  return labels.slice(0, lowered).filter((label) => !label.includes("(no change)"));
}

test("Edit as IR", async (t) => {
  const ui = await open(t);
  await ui.show("Pipeline");
  await ui.page.getByLabel("Diff", { exact: true }).uncheck();

  for (const file of files.filter(hasStages)) {
    await t.test(file, async () => {
      await ui.goTo(`#example=${file}`);
      for (const label of await tileStages(ui)) {
        await ui.goTo(`#example=${file}`);
        await ui.choose("After", { label });
        const shown = await ui.listing();
        await ui.click("Edit as IR");
        assert.equal(await ui.source(), shown, label);
        assert.deepEqual((await ui.markers()).filter(({ severity }) => severity === "Error"), [], label);
      }
    });
  }
});
