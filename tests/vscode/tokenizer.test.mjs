// The tokenizer panel and the status bar, against what transformers says of the example workspace.
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { python, until, useEditor } from "./editor.mjs";

const TEXT = "Hello, 你好 <|im_end|>";
let real;

const editor = useEditor({
  prepare(folder) {
    writeFileSync(join(folder, "note.txt"), TEXT);
    cpSync(join(folder, "tokenizer"), join(folder, "terse"), { recursive: true });
    writeFileSync(join(folder, "terse", "chat_template.jinja"), "{{ messages[0].content }}");
    const source = `
import json, sys
sys.modules["torch"] = None
from transformers import AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained("tokenizer")
rows = [tokenizer.apply_chat_template(json.loads(row)["messages"], return_dict=False) for row in open("data.jsonl", "rb")]
print(json.dumps({"ids": tokenizer.encode(${JSON.stringify(TEXT)}), "rows": rows}))`;
    real = JSON.parse(python(folder, source));
  },
});

const tab = (name) => panel().getByRole("tab", { name }).click();
const { panel, shown } = editor;
const printed = (ids) => `[${ids.join(", ")}]`;

test("the status bar counts with the active tokenizer, and the selection opens in the panel", async () => {
  const { code } = editor;
  await code.openFile("note.txt");
  await code.command("weightlint: Choose Active Tokenizer…");
  await code.page.locator(".quick-input-widget .label-name").getByText("tokenizer", { exact: true }).click();
  await code.page.locator(".statusbar").getByText(`${real.ids.length} tokens`).waitFor();
  await code.command("weightlint: Tokenize Selection");
  await shown(printed(real.ids));
  await panel().getByRole("application").press("End");
  expect(await panel().locator(".token-tip").innerText()).toMatch(/id 2 <\|im_end\|>.*characters 10–19 · special/s);
});

test("ids decode, and the vocabulary is searched", async () => {
  await tab("Decode");
  await panel()
    .getByLabel("Ids to decode")
    .fill(`tensor([${printed(real.ids)}])`);
  await panel().locator("pre", { hasText: TEXT }).waitFor();
  await tab("Vocabulary");
  await panel().getByLabel("Filter Vocabulary").fill("im_end");
  await shown("1 of 512 tokens");
});

test("a data set's row opens as a chat, with what is trained on", async () => {
  await editor.code.command("View: Close All Editors");
  await editor.code.openFile("data.jsonl");
  await editor.code.command("weightlint: Show What This Row Trains");
  await panel().getByTitle("Try changes to this row").click();
  await shown(printed(real.rows[0]));
  expect((await panel().locator(".trained").allTextContents()).join("")).toMatch(/^Hello! What.*<\|im_end\|>$/);
  await panel().getByLabel("Generation prompt").check();
  await panel().getByLabel("enable_thinking").selectOption("true");
  await panel().locator(".token.added", { hasText: "<think>" }).waitFor();
});

test("two tokenizers are compared on the chat", async () => {
  await tab("Compare");
  await panel().getByText("Compare with…").click();
  await editor.code.choose("terse");
  await shown("Both give the same tokens");
  await panel().getByLabel("What to compare").selectOption("On the chat");
  await shown("The first difference is at token 0");
});

test("training data: the length moves the cut, a fault's rows are stepped through, and the file follows", async () => {
  const { code } = editor;
  // The line end after the last end token is no part of the answer.
  const needed = real.rows.map((ids) => ids.length - 1);
  const limit = [...new Set(needed)].toSorted((a, b) => b - a)[2];
  const lines = needed.flatMap((length, index) => (length > limit ? [index + 1] : []));
  await code.command("View: Close All Editors");
  await code.openFile("data.jsonl");
  await code.command("weightlint: Show Training Data");
  await panel().getByLabel("Which tokens get loss").selectOption("The assistant's turns");
  await panel().getByLabel("Max length in tokens").fill(String(limit));
  await panel()
    .getByRole("button", { name: `${lines.length} rows lose the end of their answer` })
    .click();
  await shown(`Row ${lines[0]}`);
  await panel().getByTitle("Next row").click();
  await shown(printed(real.rows[lines[1] - 1]));
  const cut = await panel()
    .locator(".tokens .cut")
    .evaluateAll((all) => all.flatMap((token) => token.dataset.ids.split(" ")));
  expect(cut.map(Number)).toEqual(real.rows[lines[1] - 1].slice(limit));
  await panel().getByText(`Line ${lines[1]}`, { exact: true }).click();
  await code.page.locator(".statusbar").getByText(`Ln ${lines[1]}, Col 1`).waitFor();
  expect(await code.hover("Why", /with loss/)).toContain(`${real.rows[8].length} tokens`);
  expect(await code.problems(/truncated-answer/)).toHaveLength(lines.length);
});

test("the chat follows the template file, and outlives one that never ends", async () => {
  const save = (source) => writeFileSync(join(editor.folder, "tokenizer", "chat_template.jinja"), source);
  await tab("Chat");
  save(`${"{% for _ in range(99999) %}".repeat(3)}${"{% endfor %}".repeat(3)}`);
  await shown("and was stopped");
  save("{{ messages | length }} turns");
  await until("the new prompt", async () => (await panel().locator(".tokens").textContent()) === "3 turns");
});
