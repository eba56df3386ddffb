// Threads and their turns, on the real binary.

import assert from "node:assert/strict";
import { test } from "node:test";
import { type protocol, RequestError, TurnFailedError } from "@latigo/sdk";
import { call, escalated, say, world } from "./world.js";

test("a run gives the answer, the items and the usage", async (t) => {
  const long = "é🙂\u2028".repeat(100_000);
  const w = await world(t, call("exec_command", { cmd: "touch made" }), say(long));
  const latigo = await w.connect({ clientInfo: { name: "mine" } });
  const { turn, finalResponse, items, usage } = await (await latigo.startThread({ sandbox: "workspace-write" })).run(
    "go",
  );
  assert.deepEqual([turn.status, usage?.total.totalTokens, w.exists("made")], ["completed", 220, true]);
  assert.deepEqual(
    items.map((item) => item.type),
    ["userMessage", "commandExecution", "agentMessage"],
  );
  assert(finalResponse === long);
  assert.match(latigo.server.userAgent, /^mine\//);
});

test("events stream in order, and requests are answered while they lie unread", async (t) => {
  const latigo = await (await world(t, say("hello"))).connect();
  const run = (await latigo.startThread()).stream([{ type: "text", text: "go" }]);
  await run.result;
  assert.equal((await latigo.request("thread/list")).data[0]?.preview, "go");
  const seen: string[] = [];
  for await (const { method, params } of run) {
    if (method === "item/agentMessage/delta") seen.push(params.delta);
    else if (method.startsWith("turn/")) seen.push(method);
  }
  assert.deepEqual(seen, ["turn/started", "hello", "turn/completed"]);
});

test("leaving the loop lets the turn go on, and a thread has one run at a time", async (t) => {
  const thread = await (await (await world(t)).connect()).startThread();
  const run = thread.stream("go");
  await assert.rejects(thread.run("too"), /already has a run/);
  await assert.rejects(thread.close(), /has a run/);
  for await (const _ of run) break;
  assert.equal((await run.result).finalResponse, "done");
});

test("a failed turn throws from a run and from a loop, and a refused one frees the thread", async (t) => {
  const thread = await (await (await world(t, 400, 400)).connect()).startThread();
  const isFailure = (error: unknown): boolean =>
    error instanceof TurnFailedError && /no such widget/.test(error.message);
  await assert.rejects(thread.run("go"), isFailure);
  let last = "";
  await assert.rejects(async () => {
    for await (const { method } of thread.stream("go")) last = method;
  }, isFailure);
  assert.equal(last, "turn/completed");
  await assert.rejects(thread.run("go", { cwd: "/no/such/folder" }), RequestError);
  assert.equal((await thread.run("go")).finalResponse, "done");
});

test("abort interrupts the turn, also before it has started", async (t) => {
  const w = await world(t, "silence", "silence");
  const latigo = await w.connect();
  const thread = await latigo.startThread();
  await assert.rejects(thread.run("never sent", { signal: AbortSignal.abort() }), { name: "AbortError" });
  const controller = new AbortController();
  const running = thread.run("go", { signal: controller.signal });
  controller.abort(new Error("enough"));
  await assert.rejects(running, /enough/);
  const { data } = await latigo.request("thread/turns/list", { threadId: thread.id });
  assert.deepEqual(
    data.map((turn) => turn.status),
    ["interrupted"],
  );
});

test("a run is steered and interrupted", async (t) => {
  const w = await world(t, escalated("true"), escalated("false"));
  const thread = await (await w.connect()).startThread();
  const run = thread.stream("go", {
    async onCommandApproval({ command }): Promise<protocol.Decision> {
      await (command.includes("true") ? run.steer("and the docs") : run.interrupt());
      return "decline";
    },
  });
  assert.equal((await run.result).turn.status, "interrupted");
  assert.match(w.requests[1] ?? "", /and the docs/);
});

test("a thread resumes in another process, and a fork goes its own way", async (t) => {
  const w = await world(t, say("APPLE"), escalated("touch made"), say("BANANA"));
  const first = await w.connect();
  const original = await first.startThread();
  await original.run("one");
  await original.close();
  await first.close();

  const latigo = await w.connect();
  await assert.rejects(latigo.resumeThread("nonsense"), {
    name: "RequestError",
    code: -32600,
    message: /invalid thread id/,
  });
  const resumed = await latigo.resumeThread(original.id, { onCommandApproval: () => "accept" });
  const fork = await resumed.fork();
  assert.deepEqual([resumed.opened.thread.turns.length, fork.opened.thread.forkedFromId], [1, original.id]);
  await fork.run("two");
  assert(w.exists("made") && w.requests.at(-1)?.includes("APPLE"));
  await resumed.run("three");
  assert(w.requests.at(-1)?.includes("APPLE") && !w.requests.at(-1)?.includes("BANANA"));
});

test("a sub-agent's events and requests go to its parent's run, which its end does not end", async (t) => {
  const w = await world(
    t,
    call("spawn_agent", { message: "help", model: "helper" }),
    call("wait_agent", {}),
    say("PARENT"),
  );
  const watch = async (latigo = w.connect(), id?: string): Promise<[string, string]> => {
    const thread = await (id ? (await latigo).resumeThread(id) : (await latigo).startThread());
    const run = thread.stream("go", { onCommandApproval: () => "accept" });
    const ended: string[] = [];
    for await (const { method, params } of run) if (method === "turn/completed") ended.push(params.threadId);
    const [child = "", ...rest] = ended;
    const { finalResponse, items } = await run.result;
    assert.deepEqual([rest, finalResponse], [[thread.id], "PARENT"]);
    assert(items.every((item) => item.type !== "commandExecution"));
    await (await latigo).close();
    return [thread.id, child];
  };
  w.script.helper.push(escalated("touch first"), say("CHILD"), escalated("touch second"));
  const [parent, child] = await watch();
  w.script.main.push(call("send_input", { target: child, message: "more" }), call("wait_agent", {}), say("PARENT"));
  await watch(undefined, parent);
  assert(w.exists("first") && w.exists("second"));
});
