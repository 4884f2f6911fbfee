export default async function (code, shoot) {
  const open = async (name) => {
    await code.command("View: Close All Editors");
    await code.command("weightlint: Open Tokenizer…");
    await code.choose(name);
    await code.webview().locator(".token").first().waitFor();
    return code.webview();
  };

  await code.resize(1000, 540);
  let panel = await open("SmolLM2-135M-Instruct");
  await panel.getByLabel("Show tokens as").selectOption("Text and ids");
  await panel.locator(".token.pieces").first().hover();
  await shoot("tokenizer-text");

  await code.resize(1120, 690);
  panel = await open("minimind");
  await panel.getByRole("tab", { name: "Chat" }).click();
  await panel.getByLabel("open_thinking").selectOption("true");
  await panel.locator(".token.added").nth(2).waitFor();
  await panel.locator(".token.added").nth(3).waitFor({ state: "detached" });
  await shoot("tokenizer-chat");
}
