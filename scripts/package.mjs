// `npm run package [-- PATH]`
import { resolve } from "node:path";
import { installNodePackages, installPythonPackages, VSIX } from "./environment.mjs";

installNodePackages();
installPythonPackages("alone");
const { buildVsix } = await import("./vsix.mjs");
await buildVsix(resolve(process.argv[2] ?? VSIX));
