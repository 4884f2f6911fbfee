export default async function (code, shoot) {
  await code.resize(1400, 860);
  await code.tree("Models", { wanted: "SmolLM2" });
  await code.page.locator(".sidebar .monaco-list-row", { hasText: "SmolLM2" }).first().click();
  await code.webview().getByText("q_proj.weight").click();
  await code.webview().getByRole("grid", { name: "Values" }).waitFor();
  await shoot("weights");
}
