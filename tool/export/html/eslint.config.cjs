// The scripts share one page as classic scripts, and declare what they share in comments.
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["**/*.cjs"], languageOptions: { globals: globals.node } },
  { files: ["tests/**/*.cjs", "bench/*.cjs"], languageOptions: { globals: globals.browser } },
  {
    files: ["**/*.js"],
    languageOptions: { sourceType: "script", globals: globals.browser },
    rules: {
      strict: ["error", "global"],
      "max-len": ["error", 120],
      "no-eval": "error",
      // Names are untrusted, so nothing may parse text as markup.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "write"].map((property) => ({ property })),
      ],
    },
  },
];
