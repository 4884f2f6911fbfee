import { useState } from "preact/hooks";
import type { Chat, Control } from "../../protocol";
import { Banner, Button, Checkbox, Select, TextInput } from "../shared";
import { Encoded } from "./TextTab";

type Message = { role: string; content?: unknown };

const ROLES = ["system", "user", "assistant", "tool"];
const UNSET = "not set";
const EXAMPLE_TOOL = {
  type: "function",
  function: {
    name: "get_weather",
    description: "The weather in a city",
    parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
  },
};

interface Props {
  uri: string;
  chat: Chat;
  controls: readonly Control[];
  onChange(chat: Chat): void;
}

export function ChatTab({ uri, chat, controls, onChange }: Props) {
  const [asJson, setAsJson] = useState(false);
  const { variables } = chat;
  const messages = chat.messages as Message[];
  const setMessages = (messages: unknown[]) => onChange({ ...chat, messages });
  const setVariable = (name: string, value: string) =>
    onChange({ ...chat, variables: { ...variables, [name]: value } });
  const add = () =>
    setMessages([...messages, { role: messages.at(-1)?.role === "user" ? "assistant" : "user", content: "" }]);
  // A data set's row may bring variables that no control stands for. Nothing that is sent stays out of sight.
  const brought = Object.keys(variables).filter(
    (name) => name !== "tools" && !controls.some((each) => each.name === name),
  );
  return (
    <div class="workbench">
      <div class="stack">
        {asJson ? (
          <JsonMessages messages={messages} onChange={setMessages} />
        ) : (
          <Messages messages={messages} onChange={setMessages} />
        )}
        <div class="toolbar">
          <Button icon="add" disabled={asJson} onClick={add}>
            Message
          </Button>
          {!("tools" in variables) && (
            <Button icon="add" onClick={() => setVariable("tools", JSON.stringify([EXAMPLE_TOOL], null, 2))}>
              Tools
            </Button>
          )}
          <Button icon="json" title="Edit the messages as JSON" pressed={asJson} onClick={() => setAsJson(!asJson)} />
          <Checkbox
            label="Generation prompt"
            value={chat.generation_prompt}
            onChange={(generation_prompt) => onChange({ ...chat, generation_prompt })}
          />
        </div>
        <div class="chat-variables">
          {[...controls, ...brought.map((name) => ({ name, choices: [], hint: "" }))].map((control) => (
            <Variable key={control.name} {...control} value={variables[control.name] ?? ""} onChange={setVariable} />
          ))}
          {"tools" in variables && (
            <Variable
              name="tools"
              choices={[]}
              hint="A JSON list of tools"
              value={variables.tools}
              onChange={setVariable}
            />
          )}
        </div>
      </div>
      <Encoded uri={uri} chat={chat} />
    </div>
  );
}

function Variable({
  name,
  choices,
  hint,
  value,
  onChange,
}: Control & { value: string; onChange(name: string, value: string): void }) {
  const set = (typed: string) => onChange(name, typed);
  return (
    <>
      <code>{name}</code>
      {choices.length ? (
        <Select
          label={name}
          options={[UNSET, ...choices]}
          value={value || UNSET}
          onChange={(choice) => set(choice === UNSET ? "" : choice)}
        />
      ) : (
        <TextInput label={name} placeholder={hint || "Text or JSON"} rows={1} value={value} onChange={set} />
      )}
    </>
  );
}

interface MessagesProps {
  messages: Message[];
  onChange(messages: unknown[]): void;
}

function Messages({ messages, onChange }: MessagesProps) {
  return messages.map((message, at) => {
    const { role, content = "", ...rest } = message;
    const change = (part: Partial<Message>) => onChange(messages.with(at, { ...message, ...part }));
    const isText = typeof content === "string" || content === null;
    const unseen = Object.entries(isText ? rest : { content, ...rest }).filter(([, value]) => value);
    return (
      <div key={at} class="chat-message">
        <Select
          label={`Role ${at + 1}`}
          options={[...new Set([...ROLES, role])]}
          value={role}
          onChange={(role) => change({ role })}
        />
        {isText ? (
          <TextInput
            label={`Message ${at + 1}`}
            rows={1}
            value={content ?? ""}
            onChange={(content) => change({ content })}
          />
        ) : (
          <span />
        )}
        <Button icon="close" title={`Remove message ${at + 1}`} onClick={() => onChange(messages.toSpliced(at, 1))} />
        {unseen.length > 0 && <span class="muted">Edit as JSON to see {unseen.map(([key]) => key).join(", ")}</span>}
      </div>
    );
  });
}

function JsonMessages({ messages, onChange }: MessagesProps) {
  const [typed, setTyped] = useState({ text: JSON.stringify(messages, null, 2), fault: "" });
  const type = (text: string) => {
    try {
      const value = JSON.parse(text);
      if (!Array.isArray(value) || !value.every((message) => typeof message?.role === "string")) {
        throw new Error('The messages must be a list of objects, each with a "role".');
      }
      onChange(value);
      setTyped({ text, fault: "" });
    } catch (error) {
      setTyped({ text, fault: (error as Error).message });
    }
  };
  return (
    <>
      <TextInput label="Messages as JSON" rows={12} value={typed.text} onChange={type} />
      {typed.fault && <Banner severity="error">{typed.fault}</Banner>}
    </>
  );
}
