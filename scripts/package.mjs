// `npm run package [-- PATH]`
import { join, resolve } from "node:path";
import { installNodePackages, installPythonPackages, ROOT } from "./environment.mjs";

installNodePackages();
installPythonPackages();
const { buildVsix } = await import("./vsix.mjs");
await buildVsix(resolve(process.argv[2] ?? join(ROOT, "weightlint.vsix")));
