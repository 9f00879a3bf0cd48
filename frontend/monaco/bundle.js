// Bundles the parts of Monaco that the page uses into the folder that Trunk is assembling.
import { build } from "esbuild";

await build({
  absWorkingDir: import.meta.dirname,
  entryPoints: { monaco: "./index.ts", "monaco-worker": "monaco-editor/editor/editor.worker.js" },
  outdir: process.env.TRUNK_STAGING_DIR,
  bundle: true,
  minify: true,
  format: "esm",
  loader: { ".ttf": "file" },
  // Monaco's licence notices go into files beside the bundles.
  legalComments: "linked",
});
