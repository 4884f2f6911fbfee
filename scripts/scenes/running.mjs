export default async function (code, shoot) {
  await code.resize(1280, 600);
  await code.openFile("finetune.py");
  await code.command("weightlint: Check by Running…");
  await code.choose("python finetune.py --resume checkpoints/ddp.pt");
  await code.page
    .locator(".quick-input-widget", { hasText: "This runs your code" })
    .locator("input")
    .last()
    .press("Enter");
  await code.tree("Last Run", { wanted: "0 of 39 parameters" });
  await code.page.locator(".xterm-rows", { hasText: "Stopped at" }).waitFor();
  await code.command("View: Toggle Panel Visibility"); // The terminal shows this machine's paths.
  await code.page.getByText("loads 0 of").waitFor();
  await code.hover("strict=False", "key-mismatch");
  await shoot("run");
}
