export default async function (code, shoot) {
  await code.resize(1400, 860);
  await code.tree("Models", { wanted: "SmolLM2" });
  await code.page.locator(".sidebar .monaco-list-row", { hasText: "SmolLM2" }).first().click();
  await code.webview().getByText("q_proj.weight").click();
  await code.webview().getByRole("grid", { name: "Values" }).waitFor();
  await code.webview().getByText("builds it").waitFor();
  await shoot("weights");

  await code.resize(1080, 560);
  await code.webview().getByRole("tab", { name: "Memory" }).click();
  await code.webview().getByText("in all").waitFor();
  await shoot("memory");

  await code.closeEditors();
  await code.resize(1200, 760);
  await code.command("View: Show Explorer");
  await code.fromExplorer(/^run/, "weightlint", "Inspect Weights…");
  await code.webview().getByText("Drift from the one before").waitFor();
  await shoot("checkpoints");
}
