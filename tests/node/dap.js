// Drives `farstack dap` to a crash with VS Code's test client, and prints the stack page by page.
"use strict";
const assert = require("node:assert/strict");
const { DebugClient } = require("@vscode/debugadapter-testsupport");

const PAGE = 20;

async function readStack(client, threadId) {
  const frames = [];
  for (let total = 1; frames.length < total; ) {
    const { body } = await client.stackTraceRequest({ threadId, startFrame: frames.length, levels: PAGE });
    frames.push(...body.stackFrames);
    total = body.totalFrames;
    assert.ok(body.stackFrames.length === PAGE || frames.length === total);
  }
  assert.equal(new Set(frames.map((frame) => frame.id)).size, frames.length);
  return frames;
}

async function main(request, settings) {
  const client = new DebugClient("farstack", "dap", "farstack", undefined, true);
  client.defaultTimeout = 60000;
  await client.start();
  let [stop] = await Promise.all([
    client.waitForEvent("stopped"),
    client.waitForEvent("initialized").then(() => client.configurationDoneRequest()),
    client.initializeRequest().then(() => client.send(request, JSON.parse(settings))),
  ]);
  const { threadId } = stop.body;
  if (request === "attach")
    [stop] = await Promise.all([client.waitForEvent("stopped"), client.continueRequest({ threadId })]);
  assert.equal(stop.body.reason, "exception");
  assert.equal((await client.exceptionInfoRequest({ threadId })).body.exceptionId, "SIGSEGV");
  const frames = await readStack(client, threadId);

  const [exit] = await Promise.all([
    client.waitForEvent("exited"), client.waitForEvent("terminated"), client.continueRequest({ threadId })]);
  assert.equal(exit.body.exitCode, 139);
  await client.stop();
  console.log(JSON.stringify(frames));
}

main(...process.argv.slice(2));
