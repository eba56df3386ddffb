// Connections are cut at random bytes while turns run. What the client builds from its events must be what is stored.

import assert from "node:assert/strict";
import { test } from "node:test";
import { httpTransport, Latigo, type protocol, remoteTransport } from "@latigo/sdk";
import { WebSocket } from "ws";
import { call, escalated, type Piece, type Reply, say, think } from "./model.js";
import { Relay } from "./relay.js";
import type { Listening } from "./stage.js";
import { type World, world } from "./world.js";

const CUTS = 200;
const SEED = Number(process.env.LATIGO_TEST_SEED ?? 9);
/** A catch-up takes about 3,000 bytes before its first event, so some cuts fall within it. */
const MAX_ALLOWANCE = 12_000;

function allowances(): () => number {
  let state = SEED;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return 1 + Math.floor((state / 2 ** 32) * MAX_ALLOWANCE);
  };
}

function oneTurn(): Reply[] {
  const words = (count: number): Piece[] => Array.from({ length: count }, (_, index) => [`wörd${index}🐎 `, 3]).flat();
  return [
    [think(...words(30)), say(...words(30)), call("update_plan", { plan: [{ step: "Count", status: "pending" }] })],
    [say(...words(20)), escalated("for n in 1 2 3 4; do echo $n; sleep 0.02; done")],
    say(...words(60)),
  ];
}

/** Builds turns from events. It fails on an event that is out of place, and on text that does not add up. */
class Rebuilt {
  readonly turns: { id: string; status: string; items: protocol.ThreadItem[] }[] = [];
  readonly #streamed = new Map<string, string>();

  /** A bare stream starts each open item again after a cut. The SDK hides that. */
  constructor(readonly allowsRestarts: boolean) {}

  hear({ method, params }: protocol.ServerNotification): void {
    const turn = this.turns.at(-1);
    if (method === "turn/started") {
      this.turns.push({ id: params.turn.id, status: params.turn.status, items: [] });
    } else if (method === "item/started") {
      assert(this.allowsRestarts || !this.#streamed.has(params.item.id), "an item started twice");
      this.#streamed.set(params.item.id, "");
    } else if ("delta" in params) {
      assert(this.#streamed.has(params.itemId), "a delta for an item that is not open");
      this.#streamed.set(params.itemId, this.#streamed.get(params.itemId) + params.delta);
    } else if (method === "item/completed") {
      const [{ item }, streamed = ""] = [params, this.#streamed.get(params.item.id)];
      assert(this.#streamed.delete(item.id), "an item completed that is not open");
      if (item.type === "agentMessage") assert.equal(streamed, item.text);
      if (item.type === "reasoning") assert.equal(streamed, item.summary.join(""));
      if (item.type === "commandExecution") assert(item.aggregatedOutput?.startsWith(streamed));
      turn?.items.push(item);
    } else if (method === "turn/completed") {
      assert.deepEqual([turn?.id, turn?.status], [params.turn.id, "inProgress"]);
      if (turn) turn.status = params.turn.status;
    }
  }

  async expectStored(w: World, threadId: string): Promise<void> {
    const { thread } = await (await w.connect()).request("thread/read", { threadId, includeTurns: true });
    assert.deepEqual(
      this.turns,
      thread.turns.map(({ id, status, items }) => ({ id, status, items })),
    );
    for (const { status, items } of this.turns) assert.deepEqual([status, items.length], ["completed", 6]);
  }
}

const overHttp = (port: number, { token }: Listening) => httpTransport(`http://127.0.0.1:${port}`, { token });
const overWebSocket = (port: number, { token }: Listening) =>
  remoteTransport(`ws://127.0.0.1:${port}`, { token, WebSocket });

for (const [name, start, transport, counted] of [
  ["a WebSocket", "listen", overWebSocket, /^GET /],
  ["server-sent events", "serve", overHttp, /^GET \/api\/events/],
] as const) {
  test(`the SDK's timeline is the stored one after ${CUTS} cuts of ${name}`, async (t) => {
    const w = await world(t);
    const server = await w[start]();
    const [relay, rebuilt] = [await Relay.to(server.port, w), new Rebuilt(false)];
    const latigo = await Latigo.connect(transport(relay.port, server));
    w.atEnd(() => latigo.close());
    const thread = await latigo.startThread();
    Object.assign(relay, { allowance: allowances(), counted }).goDown();
    relay.isDown = false;

    while (relay.cuts < CUTS) {
      let approvals = 0;
      w.script.main.push(...oneTurn());
      const onCommandApproval = (): protocol.Decision => (++approvals === 1 ? "accept" : "decline");
      for await (const event of thread.stream("go", { onCommandApproval })) rebuilt.hear(event);
      assert.equal(approvals, 1);
    }
    await rebuilt.expectStored(w, thread.id);
  });
}

test(`with Last-Event-ID alone, two threads on one stream are the stored ones after ${CUTS} cuts`, async (t) => {
  const w = await world(t);
  const server = await w.serve();
  const relay = Object.assign(await Relay.to(server.port, w), { allowance: allowances() });
  const latigo = await Latigo.connect(overHttp(server.port, server), { onCommandApproval: () => "accept" });
  w.atEnd(() => latigo.close());
  const threads = [await latigo.startThread(), await latigo.startThread()];
  const rebuilt = new Map(threads.map(({ id }) => [id, new Rebuilt(true)]));
  const url = `http://127.0.0.1:${relay.port}/api/events?${threads.map(({ id }) => `thread=${id}`).join("&")}`;

  let lastEventId = "";
  const readUntilCut = async (isDone: () => boolean): Promise<void> => {
    const headers = { authorization: `Bearer ${server.token}`, "last-event-id": lastEventId };
    const response = await fetch(url, { headers }).catch(() => undefined);
    const reader = response?.body?.pipeThrough(new TextDecoderStream()).getReader();
    for (let unread = ""; !isDone(); ) {
      const more = await reader?.read().catch(() => undefined);
      if (!more?.value) return;
      const events = (unread + more.value).split("\n\n");
      unread = events.pop() ?? "";
      for (const event of events) {
        const message = JSON.parse(event.match(/^data: (.*)/m)?.[1] ?? "{}");
        rebuilt.get(message.params?.threadId)?.hear(message);
        lastEventId = event.match(/^id: (.*)/m)?.[1] ?? lastEventId;
      }
    }
    await reader?.cancel().catch(() => {});
  };
  while (relay.cuts < CUTS) {
    for (const thread of threads) {
      const turns = rebuilt.get(thread.id)?.turns ?? [];
      const index = turns.length;
      const isDone = () => turns[index]?.status === "completed";
      w.script.main.push(...oneTurn());
      const running = thread.run("go");
      while (!isDone()) await readUntilCut(isDone);
      await running;
    }
  }
  for (const [id, timeline] of rebuilt) await timeline.expectStored(w, id);
});
