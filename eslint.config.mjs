// ESLint's own choice of rules for faults. The type checker knows the browser's names, so no-undef is left to it.
import { builtinRules } from "./.tools/web/lib/node_modules/eslint/lib/unsupported-api.js";

const recommended = [...builtinRules].filter(([, rule]) => rule.meta.docs.recommended);

export default [
  {
    rules: { ...Object.fromEntries(recommended.map(([name]) => [name, "error"])), "no-undef": "off", eqeqeq: "error" },
  },
];
