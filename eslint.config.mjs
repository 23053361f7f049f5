import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["console/assets/*.js"], languageOptions: { globals: globals.browser, sourceType: "script" } },
  { files: ["examples/*.mjs", "tests/**/*.mjs"], languageOptions: { globals: globals.node } },
];
