import type { App } from "./app";

export function registerTokenizer(_app: App) {}
