// Builds the one .vsix that serves every platform.
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createVSIX } from "@vscode/vsce";
import { build } from "esbuild";
import { PYTHON, ROOT, run, whenChanged } from "./environment.mjs";

const LIBRARIES = join(ROOT, "node_modules", ".cache", "python-libraries");
const COPIED = ["LICENSE", "package.json", "pyproject.toml", "docs/findings.md", "extension/media", "server"];
const NOT_PORTABLE = /(__pycache__|\.(so|pyd))$/;

export async function buildVsix(packagePath) {
  const stage = mkdtempSync(join(tmpdir(), "weightlint-vsix-"));
  const copy = (from, to) =>
    cpSync(from, join(stage, to), { recursive: true, filter: (path) => !NOT_PORTABLE.test(path) });
  try {
    whenChanged(`${LIBRARIES}.installed`, ["server/requirements.txt"], installLibraries);
    for (const path of COPIED) copy(join(ROOT, path), path);
    copy(LIBRARIES, "server/libs");
    copy(join(ROOT, "extension/README.md"), "README.md");
    writeFileSync(join(stage, "NOTICES.txt"), notices(await bundle(join(stage, "dist"))));
    await createVSIX({ cwd: stage, packagePath, dependencies: false, allowMissingRepository: true });
  } finally {
    rmSync(stage, { recursive: true, force: true });
  }
}

function installLibraries() {
  rmSync(LIBRARIES, { recursive: true, force: true });
  const flags = ["--quiet", "--disable-pip-version-check", "--no-deps", "--no-compile", "--target", LIBRARIES];
  run(PYTHON, ["-m", "pip", "install", ...flags, "-r", "server/requirements.txt"]);
}

/** Writes the host's and the panels' bundles, and gives the paths of all that went into them. */
export async function bundle(outdir) {
  const shared = { absWorkingDir: ROOT, outdir, bundle: true, minify: true, metafile: true, logLevel: "warning" };
  const results = await Promise.all([
    build({
      ...shared,
      entryPoints: ["extension/src/extension.ts"],
      platform: "node",
      target: "node20",
      external: ["vscode"],
    }),
    build({
      ...shared,
      entryPoints: { webview: "extension/webview/main.tsx" },
      target: "chrome122",
      loader: { ".ttf": "file" },
    }),
  ]);
  return results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
}

/** The license of each bundled library, as its own package words it. */
function notices(inputs) {
  const folders = [...new Set(inputs.flatMap((path) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []))].map(
    (folder) => [folder.split("node_modules/").at(-1), join(ROOT, folder)],
  );
  for (const name of readdirSync(LIBRARIES).filter((name) => name.endsWith(".dist-info"))) {
    folders.push([name.replace(".dist-info", ""), join(LIBRARIES, name)]);
  }
  const sections = folders.map(([name, folder]) => {
    const files = readdirSync(folder, { recursive: true }).filter((path) =>
      /^(licenses.)?licen[cs]e(?!s$)/i.test(path),
    );
    if (!files.length) throw new Error(`${name} is bundled, but has no license file.`);
    return [`===== ${name} =====`, ...files.map((file) => readFileSync(join(folder, file), "utf8"))].join("\n\n");
  });
  return ["weightlint bundles these libraries, each under its own license.", ...sections].join("\n\n");
}
