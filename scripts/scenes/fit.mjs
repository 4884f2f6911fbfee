export default async function (code, shoot) {
  await code.resize(1120, 690);
  await code.command("weightlint: Will It Load Into…");
  await code.choose("ddp.pt");
  await code.choose("base", "Load ddp.pt into");
  await code.webview().getByRole("row", { name: "unexpected" }).first().waitFor();
  for (const layers of (await code.webview().getByText("layers.0…3").all()).reverse()) await layers.click();
  await code.webview().getByText("q_proj.weight").first().waitFor({ state: "detached" });
  await shoot("fit");
}
