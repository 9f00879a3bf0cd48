// The compiler recurses over what nests, and a worker's call stack is far smaller than a native one.
import assert from "node:assert/strict";
import { test } from "node:test";
import { deflateSync } from "node:zlib";
import { open } from "./support/suite.js";

const lines = (count, line) => Array.from({ length: count }, (_, n) => line(n) + "\n").join("");
const STORE = "tt.store %p, %v0 : !tt.ptr<i32>\n";
const ir = (body) => `tt.func public @k(%p: !tt.ptr<i32>, %v0: i32, %c: i1) {\n${body}\ntt.return\n}\n`;
const python = (body) =>
  `import triton\nimport triton.language as tl\n@triton.jit\ndef k(p, n):\n x = tl.load(p)\n ${body.replaceAll("\n", "\n ")}\n tl.store(p, x)\n`;

const irCall = (n, depth) => (n < depth ? `tt.call @f${n}() : () -> ()` : "");
const pythonCall = (n, depth) => (n < depth ? `f${n}(x)` : "x");

/** For each way to nest: the most that is allowed, and a source of a given depth. */
const NESTINGS = {
  "scf.if": [63, (depth) => ir("scf.if %c {\n".repeat(depth) + STORE + "}\n".repeat(depth))],
  "scf.for": [63, (depth) => ir(lines(depth, (n) => `scf.for %i${n} = %v0 to %v0 step %v0 : i32 {`) + STORE + "}\n".repeat(depth))],
  "tt.call": [63, (depth) => ir(irCall(0, depth)) + lines(depth, (n) => `tt.func private @f${n}() {\n${irCall(n + 1, depth)}\ntt.return\n}`)],
  "attributes": [64, (depth) => `#a = ${"[".repeat(depth)}${"]".repeat(depth)}\n${ir("")}`],
  "Python's blocks": [63, (depth) => python(lines(depth, (n) => `${" ".repeat(n)}for i${n} in range(n):`) + " ".repeat(depth) + "x += 1")],
  "Python's brackets": [63, (depth) => python(`x = ${"(".repeat(depth)}x${")".repeat(depth)}`)],
  "Python's operators": [200, (terms) => python("x = x" + " + x".repeat(terms - 1))],
  "Python's elif": [63, (arms) => python("if n == 0: x = x\n" + lines(arms - 1, (n) => `elif n > ${n}: x += 1`))],
  "Python's calls": [63, (depth) => python("x = f0(x)") + lines(depth, (n) => `@triton.jit\ndef f${n}(x):\n return ${pythonCall(n + 1, depth)}`)],
};

function link(source, target) {
  const state = { language: source.startsWith("import") ? "python" : "ir", source, options: { target } };
  return "#v1=" + deflateSync(JSON.stringify(state)).toString("base64url");
}

test("limits in the page", async (t) => {
  const ui = await open(t);
  const errors = async (source, target = "sm_90") => {
    await ui.goTo(link(source, target));
    assert.equal(await ui.source(), source);
    return (await ui.markers()).filter(({ severity }) => severity === "Error").map(({ code }) => code);
  };
  // A crash leaves no error either, but then there is no remark.
  const compiles = async (source, target) => {
    assert.deepEqual(await errors(source, target), []);
    await ui.sees("occupancy", ui.analysis());
  };

  for (const [name, [most, source]] of Object.entries(NESTINGS)) {
    await t.test(`${name} nest up to their limit, and no further`, async () => {
      assert.deepEqual(await errors(source(most + 1)), ["limit-exceeded"]);
      await compiles(source(most), "sm_90");
      await compiles(source(most), "gfx942");
    });
  }

  await t.test("the deepest trees that Python's parser builds are refused", async () => {
    for (const body of ["x = x" + " + x".repeat(499), "x = x" + ".T".repeat(499), "x = " + "-".repeat(499) + "x"]) {
      assert.deepEqual(await errors(python(body)), ["limit-exceeded"]);
    }
    assert.deepEqual(await errors(python("x = f(x)") + "@triton.jit\ndef f(x):\n return f(x)\n"), ["limit-exceeded"]);
  });

  await t.test("a long chain of values compiles", async () => {
    await compiles(ir(lines(10_000, (n) => `%v${n + 1} = arith.muli %v${n}, %v${n} : i32`) + STORE.replace("%v0", "%v10000")));
  });

  await t.test("the deepest regions run in the interpreter", async () => {
    const [most, source] = NESTINGS["scf.if"];
    await compiles(source(most));
    await ui.show("Run");
    const launch = { grid: [1], args: [{ buffer: "p" }, 7, 1], buffers: { p: { dtype: "i32", len: 1 } } };
    await ui.page.getByLabel("Launch").fill(JSON.stringify(launch));
    assert.match(await ui.run(), /p : i32\s+1 of 1\s+7/);
  });

  await t.test("buffers past the page's limit are refused", async () => {
    const launch = { grid: [1], args: [{ buffer: "p" }, 7, 1], buffers: { p: { dtype: "i32", len: 2 ** 27 + 1 } } };
    await ui.page.getByLabel("Launch").fill(JSON.stringify(launch));
    await ui.click("Run");
    await ui.sees("a simulator allows 536870912");
  });
});
