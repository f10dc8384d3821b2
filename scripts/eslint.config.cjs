// The rules of the HTML page, and Node's globals for the scripts that Node runs.
const globals = require("globals");

module.exports = [
  ...require("../tool/export/html/eslint.config.cjs"),
  {
    files: ["adapters/**/*.js", "tests/**/*.js"],
    languageOptions: { sourceType: "commonjs", globals: globals.node },
  },
];
