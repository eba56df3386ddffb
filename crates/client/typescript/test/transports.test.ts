// Connections: over a child process, over a WebSocket, and to a server that the test plays.

import assert from "node:assert/strict";
import { on, once } from "node:events";
import fs from "node:fs";
import type { AddressInfo } from "node:net";
import { PassThrough } from "node:stream";
import { test } from "node:test";
import { type ClientOptions, DisconnectedError, Latigo, type WebSocketLike, webSocketTransport } from "@latigo/sdk";
import { processTransport, spawn } from "@latigo/sdk/node";
import { WebSocket as NodeWebSocket, WebSocketServer } from "ws";
import { escalated, world } from "./world.js";

/** Compiles only if a browser's socket is accepted. */
export const browsers = (socket: WebSocket): WebSocketLike => socket;

/** Compiles only if each of these is refused. */
export function misuses(latigo: Latigo): void {
  // @ts-expect-error: there is no such method
  latigo.request("thread/explode");
  // @ts-expect-error: this one needs params
  latigo.request("thread/read");
  // @ts-expect-error: there is no such sandbox
  latigo.startThread({ sandbox: "none" });
  // @ts-expect-error: that is no decision
  latigo.startThread({ onCommandApproval: () => true });
}

test("a server that cannot start says why", async (t) => {
  await assert.rejects(spawn({ command: "/no/such/latigo" }), /cannot start \/no\/such\/latigo: .*ENOENT/);
  await assert.rejects((await world(t)).connect({ args: ["--no-such-flag"] }), /code 2.*--no-such-flag/);
});

test("a dead server fails the run, the open callback and later requests", async (t) => {
  const w = await world(t, escalated("true"));
  const latigo = await w.connect({
    command: "sh",
    args: ["-c", 'echo $$ > pid; exec "$0" app-server', w.process.command],
  });
  let open: AbortSignal | undefined;
  const running = (await latigo.startThread()).run("go", {
    onCommandApproval(_, { signal }) {
      open = signal;
      process.kill(Number(fs.readFileSync(`${w.process.cwd}/pid`, "utf8")), "SIGKILL");
      return new Promise(() => {});
    },
  });
  await assert.rejects(running, { name: "DisconnectedError", message: /SIGKILL/ });
  await assert.rejects(latigo.request("thread/list"), /SIGKILL/);
  assert(open?.reason instanceof DisconnectedError);
});

test("a turn with an approval runs over a WebSocket, and a closed socket is an error", async (t) => {
  const w = await world(t, escalated("touch made"), escalated("true"));
  const relay = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(relay, "listening");
  const url = `ws://127.0.0.1:${(relay.address() as AddressInfo).port}`;
  const connecting = Latigo.connect(webSocketTransport(new NodeWebSocket(url)));
  const [socket] = (await once(relay, "connection")) as [NodeWebSocket];
  const server = processTransport(w.process);
  socket.on("message", (message) => server.send(String(message))).on("close", server.close);
  const exited = assert.rejects(async () => {
    for await (const message of server.messages) socket.send(message);
  }, /code 0/);

  const running = (await (await connecting).startThread()).run("go", {
    onCommandApproval({ command }) {
      if (!command.includes("touch")) socket.close(1001, "going away");
      return "accept";
    },
  });
  await assert.rejects(running, /closed with code 1001 going away/);
  assert(w.exists("made"));
  await exited;
  await new Promise((closed) => relay.close(closed));
  await assert.rejects(Latigo.connect(webSocketTransport(new NodeWebSocket(url))), /ECONNREFUSED/);
});

/** A client whose server is the test. */
async function played(options: ClientOptions): Promise<[Latigo, (message: unknown) => void, () => Promise<unknown>]> {
  const [toClient, fromClient] = [new PassThrough({ objectMode: true }), new EventTarget()];
  const sent = on(fromClient, "message");
  const send = (message: unknown): void =>
    void toClient.write(typeof message === "string" ? message : JSON.stringify(message));
  const next = async (): Promise<unknown> => JSON.parse((await sent.next()).value[0].data);
  const connecting = Latigo.connect(
    {
      messages: toClient,
      send: (data) => fromClient.dispatchEvent(new MessageEvent("message", { data })),
      close: () => toClient.end(),
    },
    options,
  );
  await next();
  send({ id: 1, result: {} });
  assert.deepEqual(await next(), { method: "initialized" });
  return [await connecting, send, next];
}

test("what a newer server sends breaks nothing, and an elicitation gets its callback", async () => {
  const heard: string[] = [];
  const [, send, next] = await played({
    onNotification: ({ method }) => heard.push(method),
    onElicitation: ({ message }) => ({ action: "accept", content: { message } }),
  });
  send({ method: "thread/glowed" });
  send({ id: "r", method: "item/riddle", params: {} });
  assert.deepEqual(await next(), { id: "r", error: { code: -32601, message: "unknown method item/riddle" } });
  send({ id: 2, method: "mcpServer/elicitation/request", params: { threadId: "t", message: "Name?" } });
  assert.deepEqual(await next(), { id: 2, result: { action: "accept", content: { message: "Name?" } } });
  assert.deepEqual(heard, ["thread/glowed"]);
});

test("a message that answers nothing ends the connection, and is quoted", async () => {
  for (const line of ["Welcome to the bastion", '{"id":null,"error":{"code":-32700,"message":"not JSON"}}']) {
    const [latigo, send] = await played({});
    send(line);
    await assert.rejects(latigo.request("thread/list"), (error: Error) => error.message.endsWith(line));
  }
});
