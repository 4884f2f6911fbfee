export default {
  test: {
    include: ["tests/vscode/*.test.mjs"],
    // Each file starts an editor and a browser.
    fileParallelism: false,
    // On a loaded machine, about one test in a hundred still loses a race.
    retry: 1,
    testTimeout: 120_000,
    hookTimeout: 180_000,
  },
};
