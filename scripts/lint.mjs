// `npm run lint`: Biome, and tsc against the server's present requests.
import { installNodePackages, installPythonPackages, PYTHON, run } from "./environment.mjs";

installNodePackages();
installPythonPackages();
run(PYTHON, ["scripts/generate_protocol.py"]);
run("npx", ["tsc"]);
run("npx", ["biome", "ci"]);
