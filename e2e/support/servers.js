// The servers that the tests open: a plain static host, and the real daemon.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, readFile, rm, symlink } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";

export const root = path.join(import.meta.dirname, "../..");
export const dist = path.join(root, "dist");

const TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".wasm": "application/wasm", ".svg": "image/svg+xml" };

/** Listens on a free loopback port. */
export async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  const close = () => server.close().closeAllConnections();
  return { origin: `http://127.0.0.1:${server.address().port}`, close };
}

/** Serves dist/ under a nested path, and nothing anywhere else. */
export async function staticHost() {
  const prefix = "/some/nested/path/";
  const server = await listen(async (request, response) => {
    const name = request.url.startsWith(prefix) ? request.url.slice(prefix.length) || "index.html" : "";
    const body = await readFile(path.join(dist, path.basename(name))).catch(() => null);
    response.writeHead(body ? 200 : 404, { "content-type": TYPES[path.extname(name)] ?? "application/octet-stream" });
    response.end(body);
  });
  return { ...server, url: server.origin + prefix };
}

/** Starts `tilescope serve` with no GPU visible. `url` is the address that it prints, token and all. */
export async function daemon(flags = ["--site", dist], variables = {}) {
  const binary = process.env.TILESCOPE_BIN ?? path.join(root, "target/release/tilescope");
  const env = { ...process.env, TILESCOPE_TOKEN: undefined, CUDA_VISIBLE_DEVICES: "", HIP_VISIBLE_DEVICES: "", ...variables };
  const child = spawn(binary, ["serve", "--port", "0", ...flags], { env, stdio: ["ignore", "pipe", "ignore"] });
  await once(child, "spawn");
  const exited = once(child, "exit");
  const close = () => (child.kill(), exited);
  for await (const line of createInterface(child.stdout)) {
    return { url: line.match(/http\S+/)[0], close };
  }
  throw new Error(`${binary} ended without printing its address`);
}

/** A ROCm folder whose runtime is the HIP stand-in, which runs code objects in the emulator. It goes when the test ends. */
export async function standInRocm(test) {
  const { TILESCOPE_HIP_STAND_IN: library, TILESCOPE_LLVM_BIN: llvm } = process.env;
  if (!library || !llvm) return undefined;
  const rocm = await mkdtemp(path.join(tmpdir(), "rocm-"));
  test.after(() => rm(rocm, { recursive: true }));
  for (const [target, link] of [[library, "lib/libamdhip64.so"], [llvm, "llvm/bin"]]) {
    await mkdir(path.dirname(path.join(rocm, link)));
    await symlink(target, path.join(rocm, link));
  }
  return rocm;
}
