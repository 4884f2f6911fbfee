export default async function (code, shoot) {
  await code.openFile("train.py");
  await code.problems("key-mismatch");
  await code.page.getByText("loads 0 of").waitFor();
  await code.hover('["model"]', "tensors");
  await shoot("code");
  await code.command("View: Toggle Panel Visibility");
}
