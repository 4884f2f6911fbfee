export * from "./bridge";
export * from "./controls";
export * from "./Grid";
export * from "./Plot";
export * from "./status";
export * from "./Tree";
