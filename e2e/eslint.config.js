import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  js.configs.recommended,
  ...typescript.configs.recommended,
  // Functions passed to `page.evaluate` run in the browser.
  { languageOptions: { globals: { ...globals.node, ...globals.browser, monaco: "readonly" } } },
];
