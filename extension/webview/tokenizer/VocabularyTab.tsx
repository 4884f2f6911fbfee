import { Select, Tree, useKept } from "../shared";

const SCOPES = ["All tokens", "Added tokens", "Special tokens"] as const;

export function VocabularyTab({ uri }: { uri: string }) {
  const [scope, setScope] = useKept<(typeof SCOPES)[number]>("scope", SCOPES[0]);
  return (
    <Tree
      flat
      label="Vocabulary"
      heading="Token"
      placeholder="Search by text or id"
      method="tokenizer/vocabulary"
      params={{ uri, scope }}
    >
      <Select label="Tokens to list" options={SCOPES} value={scope} onChange={setScope} />
    </Tree>
  );
}
