// Starts `tilescope lsp`, which does all the work.
import { commands, window, workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client;

async function start() {
  const settings = workspace.getConfiguration("tilescope");
  const server = { command: settings.get("path"), args: ["lsp", ...settings.get("arguments")] };
  const languages = ["python", "triton-ir"];
  const documentSelector = languages.flatMap((language) => ["file", "untitled"].map((scheme) => ({ language, scheme })));
  client = new LanguageClient("tilescope", "Tilescope", server, { documentSelector });
  await client.start();
}

async function restart() {
  await deactivate();
  await start();
}

function openInPlayground({ document, selection }) {
  const { line, character } = selection.active;
  return commands.executeCommand("tilescope.openInPlayground", document.uri.toString(), { line, character });
}

export async function activate(context) {
  const projects = workspace.createFileSystemWatcher("**/pyproject.toml");
  context.subscriptions.push(
    projects,
    projects.onDidChange(restart),
    workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("tilescope") && restart()),
    commands.registerCommand("tilescope.open", () => window.activeTextEditor && openInPlayground(window.activeTextEditor)),
  );
  await start();
}

export async function deactivate() {
  if (client?.isRunning()) await client.stop();
}
