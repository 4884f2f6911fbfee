import type { ComponentChildren } from "preact";
import type { TreeSource } from "../shared";

export function ValuesTab({ uri }: { uri: string; isAdapter: boolean; onSelect(name: string): void }) {
  return <p>{uri}</p>;
}

export function TensorView({ name }: { uri: string; name: string }) {
  return <p>{name}</p>;
}

/** The key tree's statistics: a control for its toolbar and, once they are asked for, its rows with more columns. */
export function useStatisticsColumns(_uri: string): {
  control: ComponentChildren;
  load?: TreeSource;
  inputs?: unknown;
} {
  return { control: null };
}
