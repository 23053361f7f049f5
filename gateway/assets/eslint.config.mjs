import js from "@eslint/js";
import globals from "globals";

export default [js.configs.recommended, { files: ["console.js"], languageOptions: { globals: globals.browser, sourceType: "script" } }];
