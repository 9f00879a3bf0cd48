import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { open } from "./support/suite.js";

test("decisions", async (t) => {
  const ui = await open(t, "#example=welcome.ttir");
  const analysis = ui.analysis();

  await t.test("a dot's card has its winner and each loser's reason", async () => {
    const winner = await analysis.locator(".winner").innerText();
    assert.ok((await ui.listing()).includes(winner));
    const verdicts = await analysis.locator(".card tbody td:last-child").allInnerTexts();
    assert.equal(verdicts[0], "✓ chosen");
    assert.ok(verdicts.length > 1 && verdicts.slice(1).every((reason) => reason.length > 10), String(verdicts));
    await analysis.locator(".card").getByRole("button", { name: /line/ }).click();
    assert.match((await ui.litLines("source"))[0], /tt\.dot/);
  });

  await t.test("remarks are filtered by class and by text", async () => {
    await ui.show("Remarks");
    const codes = () => analysis.locator(".remarks .row > code").allInnerTexts();
    assert.ok((await codes()).length > 2);
    await ui.choose("Show", "warning");
    assert.deepEqual(await codes(), ["fp64-promotion"]);
    await ui.choose("Show", "");
    await analysis.getByLabel("Filter remarks").fill("dot-matrix");
    assert.deepEqual(await codes(), ["dot-matrix-unit"]);
  });

  await t.test("the table has this kernel on all twelve targets", async () => {
    await ui.show("Targets");
    await analysis.locator("tbody tr:last-child:not([data-waiting])").waitFor();
    const rows = await analysis.locator("tbody tr").allInnerTexts();
    assert.equal(rows.length, 12);
    for (const row of rows) assert.match(row, /(mma|mfma)[^]*\d+[^]*B\s+≈?\d+%[^]*fp64-promotion/);
    await ui.click("gfx1100");
    assert.match(await ui.listing(), /v_wmma/);
  });

  await t.test("a fix may change an option", async () => {
    await ui.show("Decisions");
    await ui.goTo("#example=shared-memory-limit.ttir");
    const warning = analysis.locator("[data-code=shared-memory-limit]");
    await warning.getByRole("button", { name: /^Fix/ }).first().click();
    await warning.waitFor({ state: "detached" });
    assert.ok(Number(await ui.select("Stages").inputValue()) < 4);
  });
});

test("a diff whose texts change while they are compared shows the new ones", async (t) => {
  const ui = await open(t, "#example=matmul.ttir");
  const { page } = ui;
  await ui.click("Pin");
  await ui.choose("Target", "sm_80");
  await page.locator("#diff .line-insert").first().waitFor();
  // Monaco's messages to its worker are held back from its next request for a diff. The page's own are strings.
  await page.evaluate(() => {
    const post = Worker.prototype.postMessage;
    window.held = [];
    Worker.prototype.postMessage = function (...all) {
      const hold = typeof all[0] !== "string" && (window.held.length > 0 || all[0].method === "$computeDiff");
      if (hold) window.held.push([this, all]);
      else post.apply(this, all);
    };
    window.release = () => {
      Worker.prototype.postMessage = post;
      for (const [worker, all] of window.held) post.apply(worker, all);
    };
  });
  await ui.choose("Target", "sm_75");
  await page.waitForFunction(() => window.held.length > 0);
  await ui.inEditor("source", (editor) => editor.executeEdits("test", [{ range: editor.getModel().getFullModelRange(), text: "tt.func public @short() {\n  tt.return\n}\n" }]));
  await ui.settled();
  await page.evaluate(() => window.release());
  await page.waitForFunction(() => monaco.editor.getDiffEditors()[0].getLineChanges()?.at(-1)?.modifiedEndLineNumber < 50);
});

test("generated code", async (t) => {
  const ui = await open(t, "#example=matmul.ttir");
  const { page } = ui;

  await t.test("a source line lights up its assembly, and back", async () => {
    await ui.cursorTo("tt.dot");
    assert.ok((await ui.litLines("listing")).some((line) => line.includes("wgmma.mma_async")));
    await ui.cursorTo("st.global", "listing");
    assert.match((await ui.litLines("source"))[0], /tt\.store/);
  });

  await t.test("the instruction mix and the download are of the assembly shown", async () => {
    const assembly = await ui.listing();
    await ui.sees(`${assembly.match(/wgmma\.mma_async/g).length} matrix`, page.getByRole("list", { name: "Instruction mix" }));
    const [download] = await Promise.all([page.waitForEvent("download"), ui.click("Download")]);
    assert.equal(download.suggestedFilename(), "matmul.sm_90.ptx");
    assert.equal(readFileSync(await download.path(), "utf8"), assembly);
  });

  const sides = () => page.evaluate(() => Object.values(monaco.editor.getDiffEditors()[0].getModel()).map((model) => model.getValue()));

  await t.test("a pinned result is compared with another target", async () => {
    await ui.click("Pin");
    await ui.choose("Target", "sm_80");
    await page.locator("#diff .line-insert").first().waitFor();
    const [before, after] = await sides();
    assert.match(before, /\.target sm_90/);
    assert.match(after, /\.target sm_80/);
    await ui.click("Unpin");
  });

  await t.test("the pipeline shows the IR after each pass, linked to the source", async () => {
    await ui.show("Pipeline");
    await ui.cursorTo("tt.dot");
    assert.ok((await ui.litLines("listing")).some((line) => line.includes("tt.dot")));
    const passes = () => ui.select("After").locator("option").allInnerTexts();
    const changed = await passes();
    const first = await ui.listing();
    await ui.choose("After", { index: 1 });
    await page.locator("#diff .line-insert, #diff .line-delete").first().waitFor();
    const [before, after] = await sides();
    assert.equal(before, first);
    assert.notEqual(after, first);
    await page.getByLabel("Hide passes that changed nothing").uncheck();
    const all = await passes();
    assert.ok(all.length > changed.length);
    assert.deepEqual(all.filter((name) => !name.includes("no change")), changed);
  });
});

test("pictures", async (t) => {
  const ui = await open(t, "#example=welcome.ttir");
  const { page } = ui;
  const holder = () => page.locator("#holder").innerText();
  const pick = async (numbers) => {
    for (const [name, number] of Object.entries(numbers)) await page.getByRole("spinbutton", { name }).fill(String(number));
  };

  await t.test("an accumulator's layout is the vendor's fragment, read both ways", async () => {
    await ui.show("Layout");
    // In NVIDIA's accumulator fragments, lane L has row L / 4 and columns from 2 × (L % 4); a warp has 16 rows.
    await pick({ Warp: 1, Lane: 5, Register: 1 });
    assert.equal(await holder(), "[17, 3] is in warp 1 · lane 5 · register 1");
    const [, register, line] = (await page.locator("#register").innerText()).match(/(%r\d+): element d1 .* line (\d+)/);
    assert.match((await ui.listing()).split("\n")[line - 1], new RegExp(`wgmma\\S+ {%r\\d+, ${register},`));
    await page.getByRole("application").press("ArrowDown");
    assert.equal(await holder(), "[18, 3] is in warp 1 · lane 9 · register 1");
    await ui.choose("Target", "gfx942");
    assert.equal(await page.getByRole("spinbutton", { name: "Lane" }).getAttribute("max"), "63");
  });

  await t.test("every element of a 256x256 tile can be reached", async () => {
    await ui.paste((await ui.source()).replace(/^.*(tt\.dot|f64>).*\n/gm, "").replace(/%13 :/, "%zero_tile :").replaceAll(/(?<!f)64/g, "256"));
    await ui.choose("Warps", "16");
    await ui.cursorTo("%offsets =");
    const tile = page.getByRole("application");
    const { width, height } = await tile.boundingBox();
    assert.ok(width >= 256 && height >= 256);
    await tile.click({ position: { x: width - 2, y: height - 2 } });
    await tile.press("Shift+ArrowDown");
    await tile.press("Shift+ArrowRight");
    assert.match(await holder(), /^\[255, 255\] is in warp 15 · lane 63/);
  });

  await t.test("banks are shown with and without the swizzle", async () => {
    await ui.goTo("#example=matmul.ttir");
    await ui.choose("Target", "sm_80");
    await ui.show("Banks");
    const labels = await ui.select("Access").locator("option").allInnerTexts();
    await ui.choose("Access", { index: labels.findIndex((label) => label.includes("read")) });
    const pictures = await page.locator("figure").evaluateAll((figures) => figures.map((figure) => ({
      verdict: figure.querySelector(".badge").textContent,
      depth: Math.max(...[...figure.querySelectorAll(".banks > div")].map((bank) => bank.querySelectorAll("span").length)),
    })));
    assert.deepEqual(pictures, [{ verdict: "no conflicts", depth: 1 }, { verdict: "8-way conflict", depth: 8 }]);
  });

  await t.test("shared memory follows the stages", async () => {
    await ui.show("Memory");
    const inUse = () => ui.analysis().locator(".facts dd").first().innerText();
    await ui.choose("Stages", "4");
    const four = parseFloat(await inUse());
    await ui.choose("Stages", "3");
    assert.equal(four - parseFloat(await inUse()), 32, "a stage is two 128x64 tiles of f16");
    assert.equal(await page.locator(".blocks div").count(), await ui.analysis().locator("tbody tr").count());
  });
});
