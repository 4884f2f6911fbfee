import type { App } from "./app";

export function registerCode(_app: App) {}
