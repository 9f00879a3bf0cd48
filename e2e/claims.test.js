// The panes claim only what is so, and stay with what the user chose.
import assert from "node:assert/strict";
import { test } from "node:test";
import { open } from "./support/suite.js";

const chosenLabel = (ui, name) => ui.select(name).locator("option:checked").innerText();

test("what the panes say", async (t) => {
  const ui = await open(t, "#example=nvvm-mma-after");
  const analysis = ui.analysis();

  await t.test("an instruction written by hand gets no made-up figures", async () => {
    const text = await analysis.innerText();
    assert.match(text, /Registers\s+not estimated/);
    assert.doesNotMatch(text, /≈0|limited by|Triton 3\.9/);
  });

  await t.test("Triton is said to agree on the instruction alone", async () => {
    await ui.goTo("#example=matmul.ttir");
    await ui.sees(/picks the same instruction\. Only the instruction is compared/, analysis);
  });

  await t.test("a dot that falls back to FMA has its fix on its card", async () => {
    await ui.goTo("#example=mfma-before");
    await analysis.locator(".card [data-code=dot-fma-fallback]").getByRole("button", { name: /^Fix/ }).click();
    await ui.sees(/^v_mfma/, analysis.locator(".winner"));
  });

  await t.test("Targets gives the stages that each target uses", async () => {
    await ui.goTo("#example=shared-memory-limit.ttir");
    await ui.show("Targets");
    await analysis.locator("tbody tr:last-child:not([data-waiting])").waitFor();
    const stages = (target) => analysis.getByRole("row", { name: target }).locator("td").nth(1).innerText();
    assert.deepEqual([await stages("sm_90"), await stages("gfx942")], ["3", "2"]);
  });
});

test("Layout and Banks", async (t) => {
  const ui = await open(t, "#example=matmul.py");
  const { page } = ui;
  const holder = () => page.locator("#holder").innerText();
  await ui.choose("Target", "sm_80");

  await t.test("an operand's element is followed from its copy to its fragment", async () => {
    await ui.show("Layout");
    await ui.cursorTo("x = tl.load");
    await ui.sees(/is copied by/);
    await page.getByRole("spinbutton", { name: "Row" }).fill("1");
    await page.getByRole("spinbutton", { name: "Column" }).fill("3");
    assert.equal(await holder(), "[1, 3] is copied by warp 0 · lane 8");
    await ui.click("in shared memory");
    assert.match(await holder(), /^\[1, 3\] is at byte \d+ of the tile, in bank \d+$/);
    await ui.click("as the dot's A");
    assert.match(await holder(), /^\[1, 3\] is in warps .* lane 5 · register 1$/);
    assert.match(await page.locator("#register").innerText(), /bits 16–31 of %r\d+: element a1/);
  });

  await t.test("the layout and the element are kept across panes and targets", async () => {
    await ui.show("Memory");
    await ui.choose("Target", "gfx942");
    await ui.show("Layout");
    assert.match(await chosenLabel(ui, "Value"), /x as the dot's A/);
    assert.match(await page.locator("output").innerText(), /^\[1, 3\] is in [^]* of v\d+: element b3/);
  });

  await t.test("Banks keeps its access when the stages change, and says when it is gone", async () => {
    await ui.choose("Target", "sm_80");
    await ui.show("Banks");
    const labels = await ui.select("Access").locator("option").allInnerTexts();
    await ui.choose("Access", { index: labels.findIndex((label) => /read .* %y/.test(label)) });
    await ui.choose("Stages", "4");
    assert.match(await chosenLabel(ui, "Access"), /read .* %y/);
    await ui.choose("Target", "sm_90");
    await ui.sees("The access that you chose is not in this build");
  });

  await t.test("a call of a helper lights up the helper's code", async () => {
    const helper = "\n@triton.jit\ndef tripled(tile):\n    return tile * 3.0\n";
    await ui.paste((await ui.source()).replace(/# The sum is kept.*/, "total = tripled(total)") + helper);
    await ui.show("Layout");
    await ui.cursorTo("= tripled(total)");
    assert.ok((await ui.litLines("listing")).some((line) => line.includes("mul.")));
    assert.match(await chosenLabel(ui, "Value"), /total in registers/);
  });
});

test("generated code", async (t) => {
  const ui = await open(t, "#example=matmul.py");
  const { page } = ui;

  await t.test("one added operation marks a few lines of the diff", async () => {
    await ui.click("Pin");
    await ui.replace("* BLOCK", "* n * BLOCK");
    await page.locator("#diff .line-insert").first().waitFor();
    const changes = await page.evaluate(() => monaco.editor.getDiffEditors()[0].getLineChanges());
    const marked = changes.reduce((sum, change) => sum + change.modifiedEndLineNumber - change.modifiedStartLineNumber + 1, 0);
    assert.ok(marked <= 3, JSON.stringify(changes));
    await ui.click("Unpin");
  });

  await t.test("Pipeline opens on the last good text while the text is broken", async () => {
    await ui.replace("tl.dot(", "tl.dott(");
    await ui.show("Pipeline");
    await ui.select("After").waitFor();
    assert.match(await ui.listing(), /tt\.dot /);
  });

  await t.test("Edit as IR is not offered for the per-thread IR", async () => {
    const stages = await ui.select("After").locator("option").allInnerTexts();
    await ui.choose("After", { label: stages.find((label) => label.endsWith(". lower")) });
    await ui.sees("Not editable");
    assert.equal(await ui.button("Edit as IR").count(), 0);
  });
});

test("a name is completed in code, and not in a comment", async (t) => {
  const ui = await open(t, "#example=vector-add.py");
  const { keyboard } = ui.page;
  await ui.cursorTo("import triton");
  await keyboard.press("ControlOrMeta+End");
  await keyboard.type("# see tl.");
  await keyboard.press("Control+Space");
  await ui.sees("No suggestions.");
  await keyboard.press("Enter");
  await keyboard.type("tl.zeros_l");
  await ui.page.locator(".suggest-widget").getByText("zeros_like").first().waitFor();
  assert.match(await ui.source(), /# see tl\.\ntl\.zeros_l$/);
});
