// What a client goes through when its connection or its server is lost, over both transports that reconnect.

import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, type TestContext, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { AccessError, httpTransport, Latigo, type protocol, remoteTransport, type Transport } from "@latigo/sdk";
import { WebSocket } from "ws";
import { call, escalated, type Reply, say } from "./model.js";
import { Relay } from "./relay.js";
import { world } from "./world.js";

async function until(isSo: () => boolean | Promise<boolean>): Promise<void> {
  while (!(await isSo())) await setTimeout(10);
}

const TRANSPORTS = {
  listen: (port: number, token: string) => remoteTransport(`ws://127.0.0.1:${port}`, { token, WebSocket: Unmasked }),
  serve: (port: number, token: string) => httpTransport(`http://127.0.0.1:${port}`, { token }),
} satisfies Record<string, (port: number, token: string) => Transport>;

/** The relay can read what this sends. */
class Unmasked extends WebSocket {
  constructor(url: string, protocols: string[]) {
    super(url, protocols, { generateMask: (mask) => void mask.fill(0) });
  }
}

for (const start of ["listen", "serve"] as const) {
  const transport = TRANSPORTS[start];

  /** A client behind a relay, and a second one that is not. */
  const scene = async (t: TestContext, ...replies: Reply[]) => {
    const w = await world(t, ...replies);
    const server = await w[start]();
    const [relay, heard] = [await Relay.to(server.port, w), [] as protocol.ServerNotification[]];
    const latigo = await Latigo.connect(transport(relay.port, server.token), { onNotification: (n) => heard.push(n) });
    const other = await Latigo.connect(transport(server.port, server.token), { leaveUnhandled: true });
    w.atEnd(() => Promise.all([latigo.close(), other.close()]));
    const thread = await latigo.startThread();
    const turns = async () =>
      (await other.request("thread/read", { threadId: thread.id, includeTurns: true })).thread.turns;
    return { w, server, relay, heard, latigo, other, thread, turns };
  };

  describe(start === "listen" ? "over a WebSocket" : "over HTTP", () => {
    test("a turn whose start went unanswered, and which ended meanwhile, runs once and is heard whole", async (t) => {
      const { relay, thread, turns, heard } = await scene(t, say("all ", "of it"));
      relay.fatalRequest = /turn\/start/;
      const run = thread.stream("go");
      await until(async () => (await turns())[0]?.status === "completed");
      Object.assign(relay, { fatalRequest: undefined, isDown: false });

      let text = "";
      for await (const { method, params } of run) if (method === "item/agentMessage/delta") text += params.delta;
      assert.deepEqual([text, (await run.result).finalResponse], ["all of it", "all of it"]);
      assert.equal((await turns()).length, 1);
      const changes = heard.flatMap(({ method, params }) => (method === "latigo/connection" ? params.isUp : []));
      assert.deepEqual(changes, [false, true]);
    });

    test("a sub-agent's turn that ends while the client is away is heard whole", async (t) => {
      const spawn = call("spawn_agent", { message: "help", model: "helper" });
      const { w, relay, thread, turns } = await scene(t, spawn, call("wait_agent", {}));
      let goOn = (): void => {};
      w.script.helper.push(say("first half, ", new Promise<void>((resolve) => (goOn = resolve)), "second half"));
      const heard: string[] = [];
      for await (const { method, params } of thread.stream("go")) {
        if (!("turnId" in params || "turn" in params) || params.threadId === thread.id) continue;
        if (method === "turn/completed") heard.push(params.turn.status);
        if (method !== "item/agentMessage/delta" || heard.push(params.delta) > 1) continue;
        relay.goDown();
        goOn();
        await until(async () => (await turns())[0]?.status === "completed");
        relay.isDown = false;
      }
      assert.deepEqual(heard, ["first half, ", "second half", "completed"]);
    });

    test("a message id that was used before gives that turn's result", async (t) => {
      const { thread, turns } = await scene(t, say("first"), say("second"));
      await thread.run("go", { clientUserMessageId: "same" });
      assert.equal((await thread.run("go", { clientUserMessageId: "same" })).finalResponse, "first");
      assert.equal((await turns()).length, 1);
    });

    test("a request that must not be done twice fails when it is cut off", async (t) => {
      const { relay, thread } = await scene(t);
      relay.fatalRequest = /thread\/fork/;
      await assert.rejects(thread.fork(), /whether the server did this is not known/);
    });

    test("an answer that is given while the connection is down arrives later", async (t) => {
      const { w, relay, thread, heard } = await scene(t, escalated("touch made"));
      await thread.run("go", {
        async onCommandApproval() {
          relay.goDown();
          await until(() => heard.some(({ method }) => method === "latigo/connection"));
          setImmediate(() => (relay.isDown = false));
          return "accept" as const;
        },
      });
      assert(w.exists("made"));
    });

    test("a question that another client has answered meanwhile is withdrawn", async (t) => {
      const { w, relay, other, thread } = await scene(t, escalated("touch made"), "silence");
      let question: AbortSignal | undefined;
      thread.stream("go", { onCommandApproval: (_, { signal }) => new Promise(() => (question = signal)) });
      await until(() => question !== undefined);
      relay.goDown();
      await other.resumeThread(thread.id, { onCommandApproval: () => "accept" });
      await until(() => w.exists("made"));
      assert.equal(question?.aborted, false);
      relay.isDown = false;
      await until(() => question?.aborted === true);
    });

    test("a late yes does not approve what a restarted server asks under the same number", async (t) => {
      const { w, server, relay, other, thread, turns } = await scene(t, escalated("touch old"), escalated("touch new"));
      const asked: string[] = [];
      let answer = (_: protocol.Decision): void => {};
      const first = thread.run("go", { onCommandApproval: () => new Promise((resolve) => (answer = resolve)) });
      const unasked = answer;
      await until(() => answer !== unasked);
      relay.goDown();
      await server.stop("SIGKILL");
      answer("accept");
      await w[start](server.port);

      const second = (await other.resumeThread(thread.id)).run("again", {
        onCommandApproval({ command }) {
          asked.push(command);
          return new Promise(() => {});
        },
      });
      await until(() => asked.length > 0);
      relay.isDown = false;
      assert.equal((await first).turn.status, "interrupted");
      // The client that has come back is asked too, and declines for want of a callback.
      await second;
      assert.deepEqual([w.exists("old"), w.exists("new"), (await turns()).length], [false, false, 2]);
    });

    test("a run fails if its thread is deleted while the client is away", async (t) => {
      const { w, relay, other, thread } = await scene(t, "silence");
      const running = thread.run("go");
      await until(() => w.requests.length > 0);
      relay.goDown();
      await other.request("thread/delete", { threadId: thread.id });
      relay.isDown = false;
      await assert.rejects(running, /no rollout found|not found/);
    });

    test("a token goes unencrypted only to loopback, unless that is allowed", async (t) => {
      const { port, token } = await (await world(t))[start]();
      // This reaches the same server, and is none of the names of loopback.
      const open = (allowPlaintext: boolean): Transport =>
        start === "listen"
          ? remoteTransport(`ws://0.0.0.0:${port}`, { token, allowPlaintext, WebSocket })
          : httpTransport(`http://0.0.0.0:${port}`, { token, allowPlaintext });
      assert.throws(() => open(false), /unencrypted/);
      await (await Latigo.connect(open(true))).close();
    });

    test("a wrong token is not tried again, at first or later", async (t) => {
      const { w, server, latigo } = await scene(t);
      const isRefusal = (error: Error) => error.cause instanceof AccessError && /token/.test(error.message);
      await assert.rejects(Latigo.connect(transport(server.port, "not-the-token-at-all")), isRefusal);
      await server.stop("SIGKILL");
      await assert.rejects(Latigo.connect(transport(server.port, server.token)), /ECONNREFUSED/);
      fs.rmSync(w.tokenFile);
      await w[start](server.port);
      assert(isRefusal(await latigo.closed));
    });
  });
}
