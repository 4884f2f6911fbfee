// What the other scripts need, installed on first use. It imports no package, since there may be none yet.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));
export const VSIX = join(ROOT, "weightlint.vsix");
const WINDOWS = process.platform === "win32";
export const PYTHON = join(ROOT, ".venv", WINDOWS ? "Scripts/python.exe" : "bin/python");

/** Whether the command ends well. On Windows a `.cmd`, as npm and `code` are, starts only through a shell. */
export function succeeds(command, args, options = {}) {
  const shell = WINDOWS && !command.endsWith(".exe");
  const words = shell ? args.map((word) => `"${word}"`) : args;
  return spawnSync(command, words, { cwd: ROOT, stdio: "inherit", shell, ...options }).status === 0;
}

export function run(command, args, options) {
  if (!succeeds(command, args, options)) fail(`This failed: ${command} ${args.join(" ")}`);
}

/** Ends the script, naming those of the steps that did not pass. */
export function requireAll(passed) {
  const failed = Object.keys(passed).filter((name) => !passed[name]);
  if (failed.length) fail(`Failed: ${failed.join(", ")}.`);
}

function fail(message) {
  console.error(message);
  process.exit(1);
}

/** Runs `install` unless it has been run on these `sources` as they are now. */
export function whenChanged(mark, sources, install) {
  const hash = createHash("sha256");
  for (const source of sources) hash.update(readFileSync(join(ROOT, source)));
  const digest = hash.digest("hex");
  if (existsSync(mark) && readFileSync(mark, "utf8") === digest) return;
  install();
  writeFileSync(mark, digest);
}

export function installNodePackages() {
  whenChanged(join(ROOT, "node_modules", ".installed"), ["package-lock.json"], () =>
    run("npm", ["install", "--include=dev", "--no-audit", "--no-fund"]),
  );
}

/** What pip is given for each kind of install. */
const INSTALLS = {
  alone: ["-e", "."],
  "with-torch": ["-c", "requirements-dev.txt", "-e", ".[torch]"],
  "for-tests": ["-r", "requirements-dev.txt", "-e", ".[torch]"],
};

/** The package in `.venv`, as one of `INSTALLS`. */
export function installPythonPackages(kind) {
  if (!existsSync(PYTHON)) {
    const newEnough = ["-c", "import sys; sys.exit(sys.version_info < (3, 10))"];
    const python = ["python3", "python", "py"].find((name) => succeeds(name, newEnough, { stdio: "ignore" }));
    if (!python) fail("weightlint needs Python 3.10 or later on PATH.");
    if (!succeeds(python, ["-m", "venv", ".venv"])) {
      rmSync(join(ROOT, ".venv"), { recursive: true, force: true }); // Or the next run would take it for whole.
      fail(`${python} could not make .venv.`);
    }
  }
  whenChanged(join(ROOT, ".venv", `.${kind}`), ["pyproject.toml", "requirements-dev.txt"], () =>
    run(PYTHON, ["-m", "pip", "install", "--disable-pip-version-check", ...INSTALLS[kind]]),
  );
  // pip compiles no editable package, and with PYTHONDONTWRITEBYTECODE set nothing else would.
  run(PYTHON, ["-m", "compileall", "-q", "server/weightlint"]);
}

/** VS Code, Neovim and Chromium. Where they cannot be had, the tests that need them say so. */
export function installEditorTools() {
  installWithMicromamba("tests/vscode/install.sh");
}

/** The tests' source of right answers about GGUF. It comes after the Python packages, since it uses their pip. */
export function installLlamaCpp() {
  installWithMicromamba("scripts/install_llama_cpp.sh");
}

function installWithMicromamba(script) {
  if (process.platform === "linux" && succeeds("micromamba", ["--version"], { stdio: "ignore" })) {
    succeeds("bash", [script]);
  }
}
