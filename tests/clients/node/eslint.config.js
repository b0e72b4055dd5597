// ESLint's recommended rules, for a Node script.
const { configs } = require("@eslint/js");

module.exports = [
  configs.recommended,
  { languageOptions: { sourceType: "commonjs", globals: { Buffer: "readonly", console: "readonly" } } },
];
