import type { App } from "./app";

export function registerSideBar(_app: App) {}
