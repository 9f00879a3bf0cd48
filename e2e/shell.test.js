import assert from "node:assert/strict";
import { test } from "node:test";
import axe from "axe-core";
import { read } from "./support/playground.js";
import { open } from "./support/suite.js";

async function seriousViolations(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  return serious.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html}: ${failureSummary}`));
}

test("axe finds nothing serious in any pane, in either theme", async (t) => {
  const ui = await open(t, "#example=welcome.ttir", { colorScheme: "dark" });
  const background = () => ui.page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const backgrounds = new Set();
  await ui.run();
  for (const next of ["Light theme", "Dark theme"]) {
    backgrounds.add(await background());
    for (const pane of await ui.page.getByRole("tab").allInnerTexts()) {
      await ui.show(pane);
      assert.deepEqual(await seriousViolations(ui.page), [], pane);
    }
    await ui.click("Examples");
    assert.deepEqual(await seriousViolations(ui.page), [], "the gallery");
    await ui.click("Close");
    await ui.click(next);
  }
  assert.equal(backgrounds.size, 2);
  await ui.click("Light theme");
  await ui.reload();
  await ui.button("Dark theme").waitFor();
});

test("the layout", async (t) => {
  const ui = await open(t, "#example=welcome.ttir");
  const { page } = ui;
  const source = page.getByRole("region", { name: "Source" });
  const width = async () => (await source.boundingBox()).width;
  const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);

  await t.test("panes are resized by pointer", async () => {
    const { x, y } = await page.getByRole("separator").first().boundingBox();
    await page.mouse.move(x + 4, y + 200);
    await page.mouse.down();
    await page.mouse.move(400, y + 200);
    await page.mouse.up();
    assert.ok(Math.abs((await width()) - 400) < 20);
  });

  await t.test("the keyboard leaves the editor, resizes panes and changes tabs", async () => {
    await ui.cursorTo("module");
    await page.keyboard.press("Control+M");
    await page.keyboard.press("Tab");
    await page.keyboard.press("Tab");
    assert.equal(await focused(), "Width of the source");
    const before = await width();
    await page.keyboard.press("ArrowRight");
    assert.ok((await width()) > before);
    await page.keyboard.press("Tab");
    await page.keyboard.press("ArrowRight");
    assert.equal(await focused(), "Remarks");
    await page.getByLabel("Filter remarks").waitFor();
  });

  await t.test("on a phone the panes stack, and nothing overflows", async () => {
    await page.setViewportSize({ width: 390, height: 800 });
    const [above, below] = [await source.boundingBox(), await ui.analysis().boundingBox()];
    assert.ok(below.y >= above.y + above.height && below.width > 350);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  });
});

// Wraps the real worker, so that a word in the source makes it slow, crash or hang.
const SABOTAGE = `self.addEventListener("message", ({ data }) => {
  if (data.includes("SLOW")) for (const end = Date.now() + 2000; Date.now() < end; );
  if (data.includes("HANG")) for (const end = Date.now() + 60000; Date.now() < end; );
  if (data.includes("CRASH")) throw new Error("planted");
});`;

test("a failing worker", async (t) => {
  const body = SABOTAGE + read("dist/compile-worker_loader.js");
  const prepare = async (page) => {
    // While `hurry` is set, long timers fire early, so that the test need not sit out the time limit.
    await page.addInitScript(() => {
      const real = setTimeout;
      window.setTimeout = (action, delay, ...rest) => real(action, window.hurry && delay >= 20_000 ? 300 : delay, ...rest);
    });
    await page.context().route("**/compile-worker_loader.js", (route) => route.fulfill({ body, contentType: "text/javascript" }));
  };
  const ui = await open(t, "#example=welcome.ttir", { prepare });
  const { page } = ui;
  const typeName = async (name) => {
    await ui.cursorTo("@");
    await page.keyboard.insertText(name);
  };

  await t.test("a slow compile never replaces a newer one", async () => {
    await ui.inEditor("listing", (editor) => {
      window.listings = [];
      editor.onDidChangeModelContent(() => window.listings.push(editor.getValue().match(/\.entry (\w+)/)[1]));
    });
    await typeName("SLOW");
    await ui.replace("SLOW", "newer_");
    assert.deepEqual(await page.evaluate(() => window.listings), ["newer_scaled_product"]);
  });

  for (const [word, message] of [["CRASH", /crashed.*restarted/], ["HANG", /more than 20 s and was restarted/]]) {
    await t.test(`after a ${word.toLowerCase()} it restarts and says so, with the text intact`, async () => {
      await page.evaluate((hurry) => (window.hurry = hurry), word === "HANG");
      await typeName(word);
      const text = await ui.source();
      await ui.sees(message);
      assert.equal(await ui.source(), text);
      await page.evaluate(() => (window.hurry = false));
      await ui.replace(word, "again_");
      await ui.sees("Compiled in your browser");
      assert.match(await ui.listing(), /\.entry again_/);
    });
  }
});
