export function FitPanel({ source, target }: { source: string; target: string }) {
  return <h1>{[source, target]}</h1>;
}
