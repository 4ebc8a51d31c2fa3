// VS Code starts only adapters that an extension names. All else is the work of `farstack dap`.
"use strict";

const fs = require("fs");
const os = require("os");
const path = require("path");
const vscode = require("vscode");

function isProgram(file) {
    try {
        fs.accessSync(file, fs.constants.X_OK);
        return fs.statSync(file).isFile();
    } catch {
        return false;
    }
}

function findFarstack(setting, folder) {
    const name = setting.replace(/^~(?=\/)/, os.homedir).replace("${workspaceFolder}", () => folder);
    const isPath = name.includes("/");
    // A relative entry of PATH would run whatever the opened folder happens to hold.
    const places = isPath ? [folder] : (process.env.PATH ?? "").split(":").filter(path.isAbsolute);
    const found = places.map(place => path.resolve(place, name)).find(isProgram);
    if (found)
        return found;
    const cause = isPath ? `There is no program at ${path.resolve(folder, name)}`
                         : `${name} is not on the PATH that VS Code was started with`;
    throw new Error(`${cause}. Install farstack, or give its path in the setting "farstack.path".`);
}

function createDebugAdapterDescriptor({workspaceFolder}) {
    const cwd = workspaceFolder?.uri.fsPath ?? os.homedir();
    const setting = vscode.workspace.getConfiguration("farstack", workspaceFolder).get("path");
    const program = findFarstack(setting?.trim() || "farstack", cwd);
    return new vscode.DebugAdapterExecutable(program, ["dap"], {cwd});
}

// F5 with no launch.json gives an empty configuration; null has VS Code write and open one.
function resolveDebugConfiguration(folder, configuration) {
    return configuration.type ? configuration : null;
}

exports.activate = context => context.subscriptions.push(
    vscode.debug.registerDebugAdapterDescriptorFactory("farstack", {createDebugAdapterDescriptor}),
    vscode.debug.registerDebugConfigurationProvider("farstack", {resolveDebugConfiguration}));
