export default async function (code, shoot) {
  const panel = code.webview();
  await code.openFile("lora/adapter_model.safetensors");
  await panel.getByRole("tab", { name: "Values" }).click();
  await panel.getByText("Singular values of").waitFor();
  await shoot("adapter-effect");

  await code.command("View: Close All Editors");
  await code.resize(1080, 560);
  await code.command("weightlint: Compare Weights…");
  await code.page.getByPlaceholder("Compare: the earlier weights").fill("SmolLM2");
  await code.choose("SmolLM2");
  await code.choose("merged", "Compare SmolLM2-135M-Instruct with");
  await panel.getByText("Relative change").waitFor();
  await shoot("diff");

  await panel.getByRole("button", { name: "Check a Merge…" }).click();
  await code.choose(/^\s*lora/, "The adapter that was merged");
  await panel.getByText("update").first().waitFor();
  await shoot("merge");
}
