export default async function (code, shoot) {
  await code.resize(1000, 616);
  await code.openFile("train.py");
  await code.page.getByText("loads 0 of").waitFor();
  await code.hover("adapter_model", /rank/i);
  await shoot("hover");

  await code.resize(1040, 520);
  await code.hover("strict=False", "key-mismatch");
  await code.page.getByText("Quick Fix...").waitFor();
  await shoot("code");
}
