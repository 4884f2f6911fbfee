// `npm run lint`
import { installNodePackages, run } from "./environment.mjs";

installNodePackages();
run("npx", ["biome", "ci", "--error-on-warnings"]);
