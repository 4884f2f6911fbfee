// What is made once for all test files: the example workspace, and the extension as installed.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PYTHON, ROOT, VSIX } from "../../scripts/environment.mjs";
import { HAS_TOOLS, install } from "./workbench.mjs";

export default async function setup({ provide }) {
  if (!HAS_TOOLS) return;
  const home = mkdtempSync(join(tmpdir(), "weightlint-shared-"));
  const shared = {
    vsix: process.env.WEIGHTLINT_VSIX ?? VSIX,
    example: join(home, "example"),
    installed: join(home, "extensions"),
  };
  execFileSync(PYTHON, [join(ROOT, "examples", "make_workspace.py"), shared.example]);
  await install([shared.vsix], home);
  provide("shared", shared);
  return () => rmSync(home, { recursive: true, force: true });
}
