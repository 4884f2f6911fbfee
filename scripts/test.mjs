// `npm test`: every test, also those after one that fails.
import {
  installEditorTools,
  installLlamaCpp,
  installNodePackages,
  installPythonPackages,
  PYTHON,
  requireAll,
  succeeds,
  VSIX,
} from "./environment.mjs";

installNodePackages();
installPythonPackages("for-tests");
installEditorTools();
installLlamaCpp();
const { buildVsix } = await import("./vsix.mjs");
await buildVsix(VSIX);

requireAll({
  "the extension's types": succeeds(PYTHON, ["scripts/generate_protocol.py"]) && succeeds("npx", ["tsc"]),
  pytest: succeeds(PYTHON, ["-m", "pytest", "-n", "2"]),
  vitest: succeeds("npx", ["vitest", "run"]),
});
