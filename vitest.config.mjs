export default {
  test: {
    include: ["extension/**/*.test.{ts,tsx}", "tests/vscode/*.test.mjs"],
    // Each file under tests/vscode starts an editor and a browser.
    fileParallelism: false,
    testTimeout: 120_000,
    hookTimeout: 180_000,
  },
};
