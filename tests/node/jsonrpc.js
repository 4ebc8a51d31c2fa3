// Drives a server with vscode-jsonrpc: on its socket if one is named, or else as a child.
"use strict";
const assert = require("node:assert/strict");
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const net = require("node:net");
const { CancellationTokenSource, createMessageConnection } = require("vscode-jsonrpc/node");

async function main(endpoint, program, socketPath) {
  const server = socketPath
    ? net.connect(socketPath)
    : spawn("farstack", ["serve", "--stdio"], { stdio: ["pipe", "pipe", "inherit"] });
  const [input, output] = socketPath ? [server, server] : [server.stdout, server.stdin];
  const rpc = createMessageConnection(input, output);
  const changes = [];
  const running = new Promise((resolve) =>
    rpc.onNotification("stateChanged", (stop) => {
      changes.push(stop);
      if (stop.state === "running") resolve();
    }));
  rpc.listen();

  assert.equal((await rpc.sendRequest("hello")).name, "farstack");
  await assert.rejects(rpc.sendRequest("backtrace"), { data: { kind: "noTarget" } });
  await rpc.sendRequest("attach", { endpoint, elf: [program] });

  const cancellation = new CancellationTokenSource();
  const waiting = rpc.sendRequest("resume", { wait: true }, cancellation.token);
  await running;
  cancellation.cancel();
  await assert.rejects(waiting, { code: -32800, data: { kind: "cancelled" } });

  const stop = await rpc.sendRequest("interrupt");
  assert.deepEqual(changes.map((each) => each.state), ["stopped", "running", "stopped"]);
  assert.deepEqual(changes.at(-1), stop);
  const { threads } = await rpc.sendRequest("backtrace");
  console.log(JSON.stringify(threads[0]));

  output.end();
  const [failure] = await once(server, "close");
  assert.ok(!failure);
  rpc.dispose();
}

main(...process.argv.slice(2));
