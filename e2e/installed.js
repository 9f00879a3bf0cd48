// Run by `scripts/test install`: the binary named by TILESCOPE_BIN works with nothing of the checkout.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import path from "node:path";
import { test } from "node:test";
import { read } from "./support/playground.js";
import { daemon } from "./support/servers.js";
import { open } from "./support/suite.js";

const binary = process.env.TILESCOPE_BIN;
process.chdir(path.dirname(binary));

test("it compiles a kernel", () => {
  const input = read("examples/vector-add.ttir");
  assert.match(execFileSync(binary, ["compile", "-"], { input, encoding: "utf8" }), /\.entry/);
});

test("it serves the playground that is inside it", async (t) => {
  const server = await daemon([]);
  t.after(server.close);
  const ui = await open(t, server.url);
  assert.match(await ui.listing(), /\.entry/);
});
