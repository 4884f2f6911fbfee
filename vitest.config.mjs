export default {
  test: {
    include: ["tests/vscode/*.test.mjs"],
    globalSetup: "tests/vscode/shared.mjs",
    // Each file starts an editor and a browser.
    fileParallelism: false,
    testTimeout: 120_000,
    hookTimeout: 180_000,
  },
};
