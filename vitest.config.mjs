export default {
  test: {
    include: ["tests/vscode/*.test.mjs"],
    // Each file starts an editor and a browser.
    fileParallelism: false,
    // A browser driving an editor can lose a race that no user would meet.
    retry: 1,
    testTimeout: 120_000,
    hookTimeout: 180_000,
  },
};
