export function DiffPanel({ a, b }: { a: string; b: string }) {
  return <h1>{[a, b]}</h1>;
}
