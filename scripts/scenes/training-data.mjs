export default async function (code, shoot) {
  await code.resize(1280, 760);
  await code.command("View: Close All Editors");
  await code.openFile("data.jsonl");
  await code.command("weightlint: Choose Active Tokenizer…");
  await code.page.locator(".quick-input-widget .label-name").getByText("tokenizer", { exact: true }).click();
  await code.command("weightlint: Show Training Data");
  const panel = code.webview();
  await panel.getByLabel("Which tokens get loss").selectOption("The assistant's turns");
  await panel.getByLabel("Max length in tokens").fill("32");
  await panel.getByRole("button", { name: "lose the end of their answer" }).click();
  await panel.locator(".tokens .cut").first().waitFor();
  await code.page.locator(".squiggly-warning").first().waitFor();
  await shoot("training-data");
}
