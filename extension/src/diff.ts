import type { App } from "./app";

export function registerDiff(_app: App) {}
