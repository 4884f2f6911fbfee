export default async function (code, shoot) {
  const panel = code.webview();
  await code.openFile("lora/adapter_model.safetensors");
  await panel.getByRole("tab", { name: "Values" }).click();
  await panel.getByText("Singular values of").waitFor();
  await shoot("adapter-effect");

  await code.command("View: Close All Editors");
  await code.command("weightlint: Compare Weights…");
  await code.choose("epoch-1.pt");
  await code.page.getByPlaceholder("Compare epoch-1.pt with").waitFor();
  await code.choose("epoch-2.pt");
  await panel.getByText("Relative change").waitFor();
  await shoot("diff");
}
