export default async function (code, shoot) {
  await code.openFile("lora/adapter_model.safetensors");
  await code.webview().getByRole("tab", { name: "Adapter" }).click();
  await code.webview().getByRole("grid").first().getByRole("cell", { name: /\d/ }).last().hover();
  await shoot("adapter");
}
