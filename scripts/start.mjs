// `npm start`: builds the extension, and shows it at work on an example workspace.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { installNodePackages, installPythonPackages, PYTHON, ROOT, run, succeeds, VSIX } from "./environment.mjs";

const WORKSPACE = join(ROOT, "examples", "workspace");
const TOUR = ["inspect adapter --limit 4", "inspect checkpoints/epoch-2.pt --limit 4", "tokenize tokenizer"];

installNodePackages();
installPythonPackages("with-torch");
const { buildVsix } = await import("./vsix.mjs");
await buildVsix(VSIX);

run(PYTHON, ["examples/make_workspace.py", WORKSPACE]);
mkdirSync(join(WORKSPACE, ".vscode"), { recursive: true });
writeFileSync(join(WORKSPACE, ".vscode", "settings.json"), JSON.stringify({ "weightlint.python": PYTHON }, null, 2));

function show(command, execute) {
  console.log(`\n$ weightlint ${command}`);
  const words = command.split(" ").map((word) => (word === "python" ? PYTHON : word));
  execute(PYTHON, ["-m", "weightlint", ...words], { cwd: WORKSPACE });
}
for (const command of TOUR) show(command, run);
show("check .", succeeds); // train.py has a fault for it to find.
show("run --dry -- python finetune.py --resume checkpoints/epoch-2.pt", run);
show("run --dry -- python finetune.py --resume checkpoints/ddp.pt", succeeds);

console.log();
if (succeeds("code", ["--version"], { stdio: "ignore" })) {
  run("code", ["--install-extension", VSIX, "--force"]);
  run("code", [WORKSPACE, join(WORKSPACE, "train.py")]);
} else {
  console.log(`To see this in VS Code, run "Extensions: Install from VSIX…" on ${VSIX} and open ${WORKSPACE}.`);
}
