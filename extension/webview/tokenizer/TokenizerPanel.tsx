import "./TokenizerPanel.css";
import { useLayoutEffect } from "preact/hooks";
import type { Chat, Remark, TokenizerHeader } from "../../protocol";
import { type DatasetSeed, DatasetTab } from "../dataset/DatasetTab";
import { Await, Banner, Button, FindingBanner, host, Sentence, Tabs, useKept, useRequest } from "../shared";
import { ChatTab } from "./ChatTab";
import { CompareTab } from "./CompareTab";
import { DecodeTab } from "./DecodeTab";
import { TextTab } from "./TextTab";
import { VocabularyTab } from "./VocabularyTab";

/** What a command wants shown. `at` tells a new one from one that a reload brings back. */
export interface Seed {
  at: number;
  text?: string;
  chat?: Chat;
  dataset?: DatasetSeed;
}

const SAMPLE_TEXT = "Tokenizers don't see words: they see pieces.\n\n    price = 1234.50  # naïve café, 你好 🙂";
const SAMPLE_CHAT: Chat = {
  messages: [
    { role: "user", content: "What is the capital of France?" },
    { role: "assistant", content: "Paris." },
    { role: "user", content: "And of Japan?" },
  ],
  variables: {},
  generation_prompt: true,
};

export function TokenizerPanel({ uri, seed }: { uri: string; seed?: Seed }) {
  const header = useRequest("tokenizer/header", { uri });
  const [tab, setTab] = useKept("tab", "Text");
  const [text, setText] = useKept("text", SAMPLE_TEXT);
  const [chat, setChat] = useKept("chat", SAMPLE_CHAT);
  const [dataset, setDataset] = useKept<DatasetSeed | undefined>("training data", undefined);
  const [seededAt, setSeededAt] = useKept("seeded", 0);

  const show = (content: Omit<Seed, "at">) => {
    if (content.text !== undefined) setText(content.text);
    if (content.chat) setChat(content.chat);
    if (content.dataset) setDataset({ ...content.dataset, at: Date.now() });
    setTab(content.dataset ? "Training data" : content.chat ? "Chat" : "Text");
  };
  useLayoutEffect(() => {
    if (!seed || seed.at === seededAt) return;
    setSeededAt(seed.at);
    show(seed);
  }, [seed?.at]);

  const tabs = ({ controls }: TokenizerHeader) => ({
    Text: <TextTab uri={uri} text={text} onChange={setText} />,
    Chat: controls ? (
      <ChatTab key={seededAt} uri={uri} chat={chat} controls={controls} onChange={setChat} />
    ) : (
      <Banner severity="info">
        <Sentence text="This tokenizer has no chat template. Save one in its folder as `chat_template.jinja`, and it shows here." />
      </Banner>
    ),
    Decode: <DecodeTab uri={uri} />,
    Vocabulary: <VocabularyTab uri={uri} />,
    Compare: <CompareTab uri={uri} text={text} onChange={setText} chat={controls && chat} />,
    "Training data": dataset && <DatasetTab key={dataset.uri} tokenizer={uri} seed={dataset} onShow={show} />,
  });
  return (
    <Await answer={header}>
      {(value) => (
        <>
          <Heading uri={uri} header={value} />
          {value.summary && <Tabs label="Tokenizer views" value={tab} onChange={setTab} tabs={tabs(value)} />}
        </>
      )}
    </Await>
  );
}

function Heading({ uri, header: { name, summary, roles, remarks } }: { uri: string; header: TokenizerHeader }) {
  const notes = remarks.filter(({ finding }) => finding.severity === "info");
  return (
    <header class="tokenizer-heading stack">
      <div class="toolbar">
        <h1>{name}</h1>
        {summary && (
          <Button
            icon="pin"
            title="Make this the active tokenizer, which counts in the status bar"
            onClick={() => host("command", "weightlint.chooseTokenizer", uri)}
          />
        )}
        <span class="muted">{summary}</span>
      </div>
      {Boolean(roles?.length) && (
        <div class="toolbar spaced">
          {roles?.map(({ name, token, id }) => (
            <span key={name}>
              <span class="muted">{name}</span> <code>{token}</code> <span class="muted">{id}</span>
            </span>
          ))}
        </div>
      )}
      {remarks.filter((remark) => !notes.includes(remark)).map(banner)}
      {notes.length > 0 && (
        <details>
          <summary class="muted">Worth knowing: {notes.map(({ finding }) => finding.code).join(", ")}</summary>
          <div class="stack">{notes.map(banner)}</div>
        </details>
      )}
    </header>
  );
}

function banner({ finding, file, place }: Remark) {
  return (
    <FindingBanner key={finding.message} finding={finding}>
      {file && (
        <button type="button" class="link" onClick={() => host("openLine", file, finding.line)}>
          {place}
        </button>
      )}
    </FindingBanner>
  );
}
