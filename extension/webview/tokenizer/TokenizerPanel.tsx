export function TokenizerPanel({ uri }: { uri: string }) {
  return <h1>{uri}</h1>;
}
