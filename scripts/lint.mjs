// `npm run lint`: every check of style, types and imports, also those after one that fails.
import { dirname, extname, join } from "node:path";
import { installNodePackages, installPythonPackages, PYTHON, requireAll, succeeds } from "./environment.mjs";

installNodePackages();
installPythonPackages("for-tests");
requireAll({
  Biome: succeeds("npx", ["biome", "ci", "--error-on-warnings"]),
  "ruff check": succeeds(PYTHON, ["-m", "ruff", "check"]),
  "ruff format": succeeds(PYTHON, ["-m", "ruff", "format", "--check"]),
  mypy: succeeds(PYTHON, ["-m", "mypy"]),
  "import-linter": succeeds(join(dirname(PYTHON), `lint-imports${extname(PYTHON)}`), []),
});
