// The editor's side of style/theme.css. Every colour has a contrast of 4.5:1 or more on its background.
import { editor } from "monaco-editor/editor.js";

const palettes = {
  light: {
    tokens: { "": "1c2330", comment: "596475", keyword: "0b5cad", variable: "1c2330", symbol: "8a3f8f",
      type: "0a6b5c", attribute: "596475", tag: "8a3f8f", number: "944a00", "number.hex": "944a00", string: "944a00",
      delimiter: "1c2330", matrix: "8a3f8f" },
    background: "#ffffff",
    currentLine: "#f3f6fa",
  },
  dark: {
    tokens: { "": "dde3ec", comment: "97a3b5", keyword: "7cbcff", variable: "dde3ec", symbol: "e3a8e8",
      type: "62d1b9", attribute: "97a3b5", tag: "e3a8e8", number: "f3b669", "number.hex": "f3b669", string: "f3b669",
      delimiter: "dde3ec", matrix: "e3a8e8" },
    background: "#151a22",
    currentLine: "#1c232e",
  },
};

export function registerThemes(): void {
  for (const [name, { tokens, background, currentLine }] of Object.entries(palettes)) {
    editor.defineTheme(`tilescope-${name}`, {
      base: name === "dark" ? "vs-dark" : "vs",
      inherit: true,
      rules: Object.entries(tokens).map(([token, foreground]) => ({
        token,
        foreground,
        fontStyle: token === "matrix" ? "bold" : "",
      })),
      colors: {
        "editor.background": background,
        "editor.foreground": `#${tokens[""]}`,
        "editor.lineHighlightBackground": currentLine,
        "editorLineNumber.foreground": `#${tokens.comment}`,
        "editorLineNumber.activeForeground": `#${tokens[""]}`,
        // Blue against orange stays apart under every common colour blindness; green against red does not.
        "diffEditor.insertedLineBackground": "#56b4e922",
        "diffEditor.insertedTextBackground": "#56b4e926",
        "diffEditor.removedLineBackground": "#e69f0022",
        "diffEditor.removedTextBackground": "#e69f0026",
      },
    });
  }
}
