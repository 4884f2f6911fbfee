const vscode = require("vscode");

exports.activate = ({ workspaceState }) => {
  const changed = new vscode.EventEmitter();
  const getActiveEnvironmentPath = () => ({ path: workspaceState.get("path", process.env.FIRST_ENVIRONMENT) });
  vscode.commands.registerCommand("python.setInterpreter", async () => {
    await workspaceState.update("path", process.env.NEXT_ENVIRONMENT);
    changed.fire(getActiveEnvironmentPath());
  });
  return { environments: { getActiveEnvironmentPath, onDidChangeActiveEnvironmentPath: changed.event } };
};
