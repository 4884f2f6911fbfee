// `npm run screenshots [-- SCENE...]`: takes docs/images/ in real VS Code, with a file in scenes/ for each area.
import { existsSync, readdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import {
  installEditorTools,
  installNodePackages,
  installPythonPackages,
  PYTHON,
  ROOT,
  run,
  VSIX,
} from "./environment.mjs";

const WORKSPACE = join(ROOT, ".screenshots_cache", "fine-tune");
const named = process.argv.slice(2);
const scenes = named.length
  ? named
  : readdirSync(join(ROOT, "scripts", "scenes")).map((file) => basename(file, ".mjs"));

installNodePackages();
installPythonPackages("for-tests");
installEditorTools();
const { buildVsix } = await import("./vsix.mjs");
const { Workbench } = await import("../tests/vscode/workbench.mjs");
await buildVsix(VSIX);
run(PYTHON, ["examples/make_workspace.py", WORKSPACE]);
if (!existsSync(join(WORKSPACE, "merged"))) run(PYTHON, ["scripts/add_real_models.py", WORKSPACE]);

const settings = {
  "weightlint.python": PYTHON,
  "breadcrumbs.enabled": false,
  "editor.hover.above": false,
  "terminal.integrated.gpuAcceleration": "off",
};
const cache = join(ROOT, ".screenshots_cache", "cache");
rmSync(cache, { recursive: true, force: true }); // Or an earlier dry run would show.
const code = await Workbench.start({ folder: WORKSPACE, vsix: VSIX, settings, env: { WEIGHTLINT_CACHE: cache } });
try {
  code.page.setDefaultTimeout(30_000);
  for (const scene of scenes) {
    console.log(`Playing ${scene}`);
    const { default: play } = await import(`./scenes/${scene}.mjs`);
    await code.resize(1200, 740);
    await code.clear();
    await play(code, (name) => code.screenshot(join(ROOT, "docs", "images", `${name}.png`)));
  }
} finally {
  await code.stop();
}
