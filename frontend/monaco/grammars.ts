// Highlighting for Triton IR, PTX and AMDGCN. Matrix instructions get a token of their own, so that they stand out.
import { languages } from "monaco-editor/editor.js";

type Rules = languages.IMonarchLanguageRule[];

const literals: Rules = [
  [/"(?:[^"\\]|\\.)*"/, "string"],
  [/-?(?:0[xfd][0-9A-Fa-f]+|\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)/, "number"],
  [/[\w$]+/, ""],
];

const ir: Rules = [
  [/\/\/.*/, "comment"],
  [/#loc\d*|loc(?=\()/, "comment"],
  [/%[\w.$#-]+/, "variable"],
  [/[@^][\w.$]+/, "symbol"],
  [/#[\w.]+/, "attribute"],
  [/(?:tt\.dot(?:_scaled)?|nvvm\.mma\.sync|ttng\.(?:warp_group_dot|tc_gen5_mma(?:_scaled)?))\b/, "matrix"],
  [/(?:\d+x)+(?=[!a-z])/, "type"],
  [/![\w.]+|(?:tensor|vector|index|[su]?i\d+|b?f\d+(?:E\d\w*)?)\b/, "type"],
  [/[a-z_][\w.]*(?= = )/, "attribute"],
  [/[a-z]\w*(?:\.\w+)+|(?:module|public|private|attributes|to|step|iter_args|else|do)\b/, "keyword"],
  ...literals,
];

const ptx: Rules = [
  [/\/\/.*/, "comment"],
  [/@!?%\w+|%[\w.]+/, "variable"],
  [/[\w$]+:(?!:)|\$\w+/, "symbol"],
  [/(?:wgmma\.mma_async|mma|tcgen05\.mma)\.[\w.:]+/, "matrix"],
  [/\.[\w:]+/, "type"],
  [/[a-z]\w*(?:\.[\w:]+)+|(?:ret|bra|exit|trap)\b/, "keyword"],
  ...literals,
];

const amdgcn: Rules = [
  [/(?:;|\/\/).*/, "comment"],
  [/^[\w.$]+:|\.L\w+/, "symbol"],
  [/\.[\w.]+/, "type"],
  [/v_(?:mfma|wmma)\w+/, "matrix"],
  [/(?:[vs]|ds|global|buffer|flat|scratch)_\w+/, "keyword"],
  [/[vsa](?:\d+\b|\[\d+:\d+\])|(?:vcc|exec)(?:_lo|_hi)?\b|(?:m0|scc)\b/, "variable"],
  ...literals,
];

export function registerGrammars(): void {
  for (const [id, root] of Object.entries({ ir, ptx, amdgcn })) {
    languages.register({ id });
    languages.setMonarchTokensProvider(id, { tokenizer: { root } });
    languages.setLanguageConfiguration(id, {
      comments: { lineComment: id === "amdgcn" ? ";" : "//" },
      brackets: [
        ["{", "}"],
        ["(", ")"],
        ["[", "]"],
      ],
      colorizedBracketPairs: [],
      // A value's sigil and an op's dialect are part of its name.
      wordPattern: /[%@^#!]?[\w.$]+/,
    });
  }
}
