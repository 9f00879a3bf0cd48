import assert from "node:assert/strict";
import { test } from "node:test";
import { read } from "./support/playground.js";
import { open } from "./support/suite.js";

// Links that have been handed out. Add to this file; never change what is in it.
const fixture = JSON.parse(read("e2e/fixtures/links-v1.json"));

test("links", async (t) => {
  const ui = await open(t);
  const { page } = ui;

  for (const { name, fragment, source, controls, tabs, launch, sees } of fixture) {
    await t.test(`version 1: ${name}`, async () => {
      await ui.goTo(fragment);
      assert.equal(await ui.source(), source);
      for (const [control, value] of Object.entries(controls)) assert.equal(await ui.select(control).inputValue(), value);
      assert.deepEqual(await page.getByRole("tab", { selected: true }).allInnerTexts(), tabs);
      if (launch) assert.equal(await page.getByLabel("Launch").inputValue(), launch);
      if (sees) await ui.sees(sees);
    });
  }

  await t.test("a link that cannot be opened says why, and the text stays", async () => {
    const before = await ui.source();
    const bad = [[fixture[0].fragment.slice(0, -9), "cut off"], ["#v2=abc", "newer Tilescope"], ["#example=none", "no example called"]];
    for (const [fragment, message] of bad) {
      await ui.goTo(fragment);
      await ui.sees(message, page.locator("#notices"));
      assert.equal(await ui.source(), before);
    }
    await ui.reload();
    await ui.sees("no example called");
    assert.notEqual(await ui.source(), "");
  });

  await t.test("an edited launch travels in a link", async () => {
    await ui.goTo("#example=softmax.ttir");
    await ui.show("Run");
    await page.getByLabel("Launch").fill("{ unfinished");
    const fresh = await open(t, await ui.share());
    assert.equal(await fresh.page.getByLabel("Launch").inputValue(), "{ unfinished");
  });

  await t.test("markup in a name, a comment or a link stays text", async () => {
    const markup = "<img src=x id=injected onerror=alert(1)>";
    await ui.paste(read("examples/welcome.ttir").replace("@scaled_product", `@"${markup}"`).replace("One 64x64", `${markup} \`\`\` ![](x)`));
    await ui.goTo(new URL(await ui.share()).hash);
    await ui.hover("%offsets =");
    for (const pane of await page.getByRole("tab").allInnerTexts()) {
      await ui.show(pane);
      assert.equal(await page.locator("img, #injected").count(), 0, pane);
    }
    await ui.click("Examples");
    await ui.sees(markup.split("(")[0], page.getByRole("dialog"));
    await ui.click("Close");
    await ui.goTo(`#example=${markup}`);
    await ui.sees(/no example called.*injected/);
    assert.equal(await page.locator("img, #injected").count(), 0);
  });

  await t.test("Copy as Markdown gives a report that the source cannot break out of", async () => {
    await ui.click("Copy as Markdown");
    await ui.sees("Copied a report");
    const report = await ui.clipboard();
    assert.ok(report.includes("````mlir\n" + (await ui.source()) + "````\n"));
    assert.match(report, /\]\(http.*#v1=[\w-]+\)[^]*- Dot on line \d+: `wgmma[^]*warning\[fp64-promotion\]/);
  });
});

test("an untouched example has a short link", async (t) => {
  const ui = await open(t, "#example=softmax.ttir");
  assert.match(await ui.share(), /\/#example=softmax\.ttir$/);
});
