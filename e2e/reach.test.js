// The panes on a phone, and from the keyboard.
import assert from "node:assert/strict";
import { test } from "node:test";
import { open } from "./support/suite.js";

/** The elements of the open panes that reach past the side of their panel. Monaco scrolls its own lines. */
const cutOff = (page) =>
  page.getByRole("tabpanel").evaluateAll((panels) =>
    panels.flatMap((panel) => {
      const edge = panel.getBoundingClientRect().right + 1;
      const parts = [...panel.querySelectorAll("*:not(.editor *, thead *)")];
      return parts.filter((part) => part.getBoundingClientRect().right > edge).map((part) => part.outerHTML.slice(0, 80));
    }),
  );

test("at 390 px", async (t) => {
  const ui = await open(t, "#example=matmul.py", { viewport: { width: 390, height: 800 } });
  const { page } = ui;
  await ui.choose("Target", "sm_80");

  await t.test("a verdict has the width of its card", async () => {
    const verdict = await ui.analysis().locator(".card tbody td:last-child").last().boundingBox();
    assert.ok(verdict.width > 280, String(verdict.width));
  });

  await t.test("a line link brings its line into sight", async () => {
    await ui.code().scrollIntoViewIfNeeded();
    await ui.analysis().locator(".card").getByRole("button", { name: /line/ }).first().click();
    const { y } = await page.locator("#source .linked-line").first().boundingBox();
    assert.ok(y >= 0 && y < 780, String(y));
  });

  await t.test("no pane is cut off", async () => {
    await ui.click("Pin");
    for (const pane of await page.getByRole("tab").allInnerTexts()) {
      await ui.show(pane);
      if (pane === "Targets") await ui.analysis().locator("tbody tr:last-child:not([data-waiting])").waitFor();
      if (pane === "Run") await ui.run();
      assert.deepEqual(await cutOff(page), [], pane);
    }
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  });
});

test("from the keyboard", async (t) => {
  const ui = await open(t, "#example=matmul.py");
  const { page } = ui;
  const firstInSight = (id) => ui.inEditor(id, (editor) => editor.getVisibleRanges()[0].startLineNumber);
  const pressDownInListing = async () => {
    await ui.button("Download").focus();
    await page.keyboard.press("Tab");
    await page.keyboard.press("ArrowDown");
    return ui.inEditor("listing", (editor) => editor.getPosition().lineNumber);
  };

  await t.test("the arrow keys start from the assembly that is in sight", async () => {
    await ui.cursorTo("tl.dot");
    await ui.litLines("listing");
    const matrix = (await ui.listing()).split("\n").findIndex((line) => line.includes("wgmma.mma_async")) + 1;
    assert.equal(await pressDownInListing(), matrix + 1);
    await ui.inEditor("listing", (editor) => editor.setScrollTop(editor.getTopForLineNumber(60)));
    assert.ok(Math.abs((await pressDownInListing()) - 61) <= 1);
  });

  await t.test("a diff's sides have names", async () => {
    await ui.click("Pin");
    await page.locator("#diff").getByRole("textbox", { name: /^Code after/ }).waitFor({ state: "attached" });
    assert.equal(await page.locator('#diff [aria-label^="Code before"]').count(), 1);
  });

  await t.test("unticking Diff keeps the reader's place", async () => {
    await ui.inEditor("diff", (editor) => editor.setScrollTop(editor.getTopForLineNumber(200)));
    const place = await firstInSight("diff");
    await page.getByLabel("Diff").uncheck();
    await ui.settled();
    assert.ok(place > 190 && Math.abs((await firstInSight("listing")) - place) <= 1);
  });
});
