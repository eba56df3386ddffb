// The callbacks that answer the server, on the real binary.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import type { protocol, Tool } from "@latigo/sdk";
import { call, escalated, patch, world } from "./world.js";

const askColour = call("request_user_input", {
  questions: [{ id: "colour", header: "Colour", question: "Which?", options: [{ label: "Red" }, { label: "Blue" }] }],
});
const askToWrite = call("request_permissions", { permissions: { file_system: { write: ["."] } } });
const planMode: protocol.CollaborationMode = { mode: "plan", settings: { model: "gpt-5.5" } };

test("with no callback everything is declined, and the turn goes on", async (t) => {
  const w = await world(
    t,
    escalated("touch a"),
    patch("*** Add File: b\n+b"),
    askToWrite,
    call("exec_command", { cmd: "touch c" }),
  );
  const thread = await (await w.connect()).startThread();
  const { items, finalResponse } = await thread.run("go");
  assert.deepEqual(
    items.flatMap((item) => ("status" in item ? item.status : [])),
    ["declined", "declined", "failed"],
  );
  assert.deepEqual([["a", "b", "c"].filter(w.exists), finalResponse], [[], "done"]);
  w.script.main.push(askColour);
  assert.equal((await thread.run("plan", { collaborationMode: planMode })).finalResponse, "done");
});

test("the run's callback wins over the thread's, and that over the client's", async (t) => {
  const w = await world(
    t,
    escalated("touch a"),
    patch("*** Add File: b\n+the diff"),
    askToWrite,
    call("exec_command", { cmd: "touch c" }),
  );
  const latigo = await w.connect({
    onFileChangeApproval: () => "cancel",
    onPermissionsApproval: ({ permissions }) => ({ permissions }),
  });
  const thread = await latigo.startThread({
    onCommandApproval: () => "cancel",
    onFileChangeApproval: (_, { item }) =>
      item?.type === "fileChange" && item.changes[0]?.diff === "the diff\n" ? "accept" : "cancel",
  });
  await thread.run("go", { onCommandApproval: async () => "accept" as const });
  assert.deepEqual(["a", "b", "c"].filter(w.exists), ["a", "b", "c"]);
});

test("the answers to questions reach the model", async (t) => {
  const w = await world(t, askColour);
  const thread = await (await w.connect()).startThread();
  await thread.run("plan", {
    collaborationMode: planMode,
    onQuestions: ({ questions }) => Object.fromEntries(questions.map(({ id }) => [id, "Mauve"])),
  });
  assert.match(w.requests.at(-1) ?? "", /Mauve/);
});

test("the model reads what a tool returns or throws, or that it is missing after a resume", async (t) => {
  const w = await world(t, call("lookup", { id: 7 }), call("broken", {}));
  const tool = (run: Tool["run"]): Tool => ({ description: "Does it.", inputSchema: { type: "object" }, run });
  const tools = {
    lookup: tool((input) => `found ${JSON.stringify(input)}`),
    broken: tool(() => Promise.reject(new Error("out of order"))),
  };
  const thread = await (await w.connect()).startThread({ tools });
  const { items } = await thread.run("go");
  assert.deepEqual(
    items.flatMap((item) => (item.type === "dynamicToolCall" ? item.success : [])),
    [true, false],
  );
  assert.match(w.requests.at(-1) ?? "", /found \{\\"id\\":7\}.*out of order/);

  w.script.main.push(call("lookup", {}));
  await (await (await w.connect()).resumeThread(thread.id)).run("again");
  assert.match(w.requests.at(-1) ?? "", /the client has no tool called lookup/);
});

test("a callback that throws declines, and fails the run", async (t) => {
  const w = await world(t, escalated("touch made"), "silence");
  const thread = await (await w.connect()).startThread({
    onCommandApproval: () => Promise.reject(new Error("my bug")),
  });
  await assert.rejects(thread.run("go"), /my bug/);
  assert(!w.exists("made"));
});

test("a callback is told when its request is withdrawn, and a late answer counts for nothing", async (t) => {
  const w = await world(t, escalated("touch made"));
  const thread = await (await w.connect()).startThread();
  let withdrawn: AbortSignal | undefined;
  const run = thread.stream("go", {
    async onCommandApproval(_, { signal }): Promise<protocol.Decision> {
      withdrawn = signal;
      await Promise.all([once(signal, "abort"), run.interrupt()]);
      return "accept";
    },
  });
  assert.deepEqual(
    [(await run.result).turn.status, withdrawn?.aborted, w.exists("made")],
    ["interrupted", true, false],
  );
});

test("an approval that is open when a thread is resumed goes to the new callback", async (t) => {
  const w = await world(t, escalated("touch made"));
  const latigo = await w.connect();
  const thread = await latigo.startThread({
    async onCommandApproval(_, { signal }): Promise<protocol.Decision> {
      await latigo.request("thread/unsubscribe", { threadId: thread.id });
      await Promise.all([once(signal, "abort"), latigo.resumeThread(thread.id, { onCommandApproval: () => "accept" })]);
      return "decline";
    },
  });
  await thread.run("go");
  assert(w.exists("made"));
});

test("resuming a thread that is open keeps its callbacks", async (t) => {
  const w = await world(t, escalated("touch made"));
  const latigo = await w.connect();
  const thread = await latigo.startThread({ onCommandApproval: () => "accept" });
  await (await latigo.resumeThread(thread.id)).run("go");
  assert(w.exists("made"));
});
