import type { App } from "./app";

export function registerWeights(_app: App) {}
