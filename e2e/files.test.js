// However a file was saved, its errors are marked at the right place.
import assert from "node:assert/strict";
import { test } from "node:test";
import { open } from "./support/suite.js";

const FILES = {
  "ядро.ttir": '// größer ≥ 🙂\ntt.func @k() {\n  tt.print "é🙂" {hex = false, isSigned = array<i32: 1>} : %wrong : i32\n  tt.return\n}\n',
  "ядро.py": 'import triton  # größer ≥ 🙂\n@triton.jit\ndef k():\n  "é🙂"; wrong\n',
};

const SAVINGS = {
  "Windows line ends": (text) => text.replaceAll("\n", "\r\n"),
  "a byte-order mark": (text) => "\ufeff" + text,
  "tabs": (text) => text.replaceAll("  ", "\t"),
  "no final newline": (text) => text.trimEnd(),
};

test("positions in files as people have them", async (t) => {
  const ui = await open(t);
  for (const [saving, save] of Object.entries(SAVINGS)) {
    for (const [name, text] of Object.entries(FILES)) {
      await t.test(`${name} with ${saving}`, async () => {
        const saved = save(text);
        await ui.page.getByLabel("Open file").setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from(saved) });
        await ui.sees(text.includes("tt.func") ? "tt.func" : "@triton.jit", ui.page.locator("#source"));
        await ui.settled();
        const lines = saved.split("\n");
        const line = lines.findIndex((each) => each.includes("wrong"));
        const errors = (await ui.markers()).filter(({ severity }) => severity === "Error");
        assert.deepEqual(errors, [{ line: line + 1, column: lines[line].search(/%?wrong/) + 1, severity: "Error", code: "undefined-name" }]);
      });
    }
  }
});
