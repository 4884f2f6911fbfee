export function AdapterTab({ uri }: { uri: string }) {
  return <p>{uri}</p>;
}
