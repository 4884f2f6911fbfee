export function WeightsPanel({ uri }: { uri: string }) {
  return <h1>{uri}</h1>;
}
