export default async function (code, shoot) {
  await code.tree("Models", { wanted: "SmolLM2" });
  await code.page.locator(".sidebar .monaco-list-row", { hasText: "SmolLM2" }).first().click();
  await code.webview().getByText("q_proj.weight").click();
  await code.webview().getByText("NaN or infinity").waitFor();
  await shoot("weights");

  await code.command("File: New Untitled Text File");
  await code.page.keyboard.insertText(
    'from safetensors.torch import load_file\n\nweights = load_file("lora/adapter_model.safetensors")\n',
  );
  await code.command("Change Language Mode");
  await code.answer("Select Language Mode", "Python");
  await code.hover("adapter_model", /rank/i);
  await shoot("hover");
}
