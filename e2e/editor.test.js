import assert from "node:assert/strict";
import { test } from "node:test";
import { Playground, read } from "./support/playground.js";
import { open } from "./support/suite.js";

const WELCOME = "#example=welcome.ttir";

test("the editor explains the text", async (t) => {
  const ui = await open(t, WELCOME);
  const { page } = ui;

  await t.test("IR, PTX and AMDGCN are highlighted", async () => {
    const tokens = (line, language) => page.evaluate(([l, id]) => monaco.editor.tokenize(l, id)[0].map((token) => token.type.split(".")[0]).filter((type) => type && type !== "source"), [line, language]);
    assert.deepEqual(await tokens("%x = tt.load %p : f16 // why", "ir"), ["variable", "keyword", "variable", "type", "comment"]);
    assert.deepEqual(await tokens("@%p1 mma.sync.aligned %r1, 4;", "ptx"), ["variable", "matrix", "variable", "number"]);
    assert.deepEqual(await tokens("v_add_f32 v[0:1], 2 ; why", "amdgcn"), ["keyword", "variable", "number", "comment"]);
    assert.equal(await ui.inEditor("listing", (editor) => editor.getModel().getLanguageId()), "ptx");
  });

  await t.test("a dot's instruction and a warning stand under their lines", async () => {
    await ui.sees(/wgmma/, page.locator("#source .view-zones"));
    await page.locator("#source .note-zone.warning").waitFor();
  });

  await t.test("hovers explain a value, an op and an instruction", async () => {
    assert.match(await ui.hover("%offsets ="), /tensor<64x64xi32>[^]*contiguity: 1 × 64[^]*divisibility: [^]*layout: \d+ elements a thread/);
    assert.match(await ui.hover("tt.dot"), /tt\.dot\s+\w+/);
    assert.match(await ui.hover("wgmma.mma_async", "listing"), /Four warps multiply/);
  });

  await t.test("F12 goes to a result's or an argument's definition", async () => {
    for (const [use, definition] of [["%x, %y", "%x = "], ["%scale : f64", "%scale: f64"]]) {
      const line = await ui.cursorTo(definition);
      await ui.cursorTo(use);
      await page.keyboard.press("F12");
      await page.locator("#source .active-line-number", { hasText: String(line) }).waitFor();
    }
  });

  await t.test("a quick fix takes FP64 out of the PTX", async () => {
    assert.match(await ui.listing(), /\.f64/);
    const { line } = (await ui.markers()).find(({ code }) => code === "fp64-promotion");
    await ui.cursorTo((await ui.source()).split("\n")[line - 1].trim());
    await page.keyboard.press("ControlOrMeta+.");
    await page.locator(".action-widget .monaco-list-row.action").first().waitFor();
    await page.keyboard.press("Enter");
    await page.locator("[data-code=fp64-promotion]").waitFor({ state: "detached" });
    assert.doesNotMatch(await ui.listing(), /mul\S*\.f64/);
  });

  await t.test("broken text keeps the last output, marked stale", async () => {
    const before = await ui.listing();
    await ui.replace("tt.make_range", "tt.make_r");
    await ui.sees("Stale", ui.code());
    assert.equal(await ui.listing(), before);
  });

  await t.test("an op is completed", async () => {
    await page.keyboard.type("a");
    await ui.sees("tt.make_range", page.locator(".suggest-widget"));
    await page.keyboard.press("Tab");
    await ui.code().getByText("Stale").waitFor({ state: "detached" });
    assert.match(await ui.source(), /= tt\.make_range \{/);
  });

  await t.test("columns count UTF-16 units", async () => {
    await ui.paste('module attributes {note = "🙂é"} { tt.func @k() { tt.wrong\n tt.return } }');
    assert.deepEqual((await ui.markers()).map(({ column }) => column), [(await ui.source()).indexOf("tt.wrong") + 1]);
  });
});

test("files are opened, dropped and stripped of locations", async (t) => {
  const ui = await open(t, WELCOME);
  const choose = (name, buffer) => ui.page.getByLabel("Open file").setInputFiles({ name, mimeType: "text/plain", buffer });
  const kernel = read("bench/kernels/vector-add-f32/kernel.ttir");

  await choose("saved-on-windows.ttir", Buffer.from("\ufeff" + kernel.replaceAll("\n", "\r\n")));
  await ui.button("Strip loc(…)").waitFor();
  await ui.settled();
  assert.equal(await ui.source(), kernel);
  const assembly = await ui.listing();
  assert.match(assembly, /vector_add/);

  await ui.click("Strip loc(…)");
  assert.doesNotMatch(await ui.source(), /loc/);
  assert.equal(await ui.listing(), assembly);
  await ui.cursorTo("module");
  await ui.page.keyboard.press("ControlOrMeta+Z");
  assert.equal(await ui.source(), kernel);

  await choose("wide.ttir", Buffer.from("\ufeff" + kernel, "utf16le"));
  await ui.sees("wide.ttir was not opened: it is not UTF-8 text");
  await choose("huge.ttir", Buffer.alloc(5 << 20, " "));
  await ui.sees("larger than the limit of 4 MB");
  assert.equal(await ui.source(), kernel);

  const dataTransfer = await ui.page.evaluateHandle((text) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([text], "softmax.ttir"));
    return transfer;
  }, read("examples/softmax.ttir"));
  await ui.page.dispatchEvent("#source .view-lines", "drop", { dataTransfer });
  await ui.sees("@softmax");
});

test("a draft survives reloads, examples, links and other tabs", async (t) => {
  const ui = await open(t, WELCOME);
  await ui.choose("Target", "sm_80");
  const link = await ui.share();
  await ui.replace("One 64x64", "My own");
  const draft = await ui.source();
  await ui.reload();
  assert.equal(await ui.source(), draft);
  assert.equal(await ui.select("Target").inputValue(), "sm_80");

  await ui.goTo("#example=softmax.ttir");
  await ui.page.goBack();
  await ui.sees("My own");

  await ui.goTo(new URL(link).hash);
  await ui.replace("@scaled_product", "@second_draft");
  await ui.click("Examples");
  await ui.click("scaled_product");
  assert.equal(await ui.source(), draft);

  const other = new Playground(await ui.page.context().newPage(), [new URL(link).origin]);
  await other.page.goto(link.split("#")[0]);
  await other.settled();
  await other.replace("@second_draft", "@other_tab");
  await ui.click("Examples");
  await ui.click("other_tab");
  await other.replace("@other_tab", "@changed_there");
  await ui.replace("@other_tab", "@changed_here");
  await ui.click("Examples");
  const names = await ui.page.getByRole("list", { name: "Drafts" }).locator(".link").allInnerTexts();
  assert.deepEqual(names, ["changed_here", "changed_there", "scaled_product"]);
  assert.deepEqual(other.problems, []);
});
