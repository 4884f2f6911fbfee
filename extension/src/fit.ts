import type { App } from "./app";

export function registerFit(_app: App) {}
