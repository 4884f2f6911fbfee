// `npm test`: every test, also those after one that fails.
import {
  fail,
  installEditorTools,
  installNodePackages,
  installPythonPackages,
  PYTHON,
  succeeds,
  VSIX,
} from "./environment.mjs";

installNodePackages();
installPythonPackages({ forTests: true });
installEditorTools();
const { buildVsix } = await import("./vsix.mjs");
await buildVsix(VSIX);

const passed = {
  "the extension's types": succeeds(PYTHON, ["scripts/generate_protocol.py"]) && succeeds("npx", ["tsc"]),
  pytest: succeeds(PYTHON, ["-m", "pytest", "-n", "2"]),
  vitest: succeeds("npx", ["vitest", "run"]),
};
const failed = Object.keys(passed).filter((name) => !passed[name]);
if (failed.length) fail(`Failed: ${failed.join(", ")}.`);
