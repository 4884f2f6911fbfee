export default async function (code, shoot) {
  await code.resize(1080, 560);
  await code.openFile("lora/adapter_model.safetensors");
  await code.webview().getByRole("tab", { name: "Adapter" }).click();
  await code.webview().getByRole("grid").first().locator("tbody td").nth(8).hover();
  await shoot("adapter");
}
