// `npm run cases`: the slow tests, which make every case of ../shared/cases and run the command line on it.
import { installPythonPackages, PYTHON, run } from "./environment.mjs";

installPythonPackages("for-tests");
run(PYTHON, ["-m", "pytest", "-n", "2", "-m", "slow", ...process.argv.slice(2)]);
