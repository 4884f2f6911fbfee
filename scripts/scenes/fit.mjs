export default async function (code, shoot) {
  await code.command("weightlint: Will It Load Into…");
  await code.choose("ddp.pt");
  await code.page.getByPlaceholder("Load ddp.pt into").waitFor();
  await code.choose("base");
  await code.webview().getByRole("row", { name: "unexpected" }).first().waitFor();
  await shoot("fit");
}
