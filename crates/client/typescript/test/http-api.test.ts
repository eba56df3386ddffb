// The HTTP API of `latigo serve`, with no SDK in between.

import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import readline from "node:readline";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { escalated, say } from "./model.js";
import type { Listening } from "./stage.js";
import { world } from "./world.js";

interface Options {
  method?: string;
  body?: string;
  headers?: Record<string, string>;
}

async function open({ port, token }: Listening, path: string, options: Options = {}): Promise<http.IncomingMessage> {
  const { body, method = body === undefined ? "GET" : "POST" } = options;
  const headers = { authorization: `Bearer ${token}`, ...options.headers };
  return (await once(http.request({ host: "127.0.0.1", port, path, method, headers }).end(body), "response"))[0];
}

/** The status and the body, as one text. */
async function outcome(...request: Parameters<typeof open>): Promise<string> {
  const response = await open(...request);
  return `${response.statusCode} ${await text(response)}`;
}

async function post(server: Listening, method: string, params: object) {
  return JSON.parse(await text(await open(server, `/api/${method}`, { body: JSON.stringify(params, null, 2) })));
}

/** Opens a stream of the thread from its beginning, and gives the first message with that method. */
async function first(server: Listening, threadId: string, method: string) {
  const input = await open(server, `/api/events?thread=${threadId}`);
  for await (const line of readline.createInterface({ input })) {
    const message = line.startsWith("data: ") && JSON.parse(line.slice("data: ".length));
    if (message.method !== method) continue;
    input.destroy();
    return message;
  }
  assert.fail(`the stream ended without ${method}`);
}

async function startTurn(server: Listening): Promise<string> {
  const threadId = (await post(server, "thread/start", {})).thread.id;
  await post(server, "turn/start", { threadId, input: [{ type: "text", text: "go" }] });
  return threadId;
}

const [APPROVAL, ACCEPT] = ["item/commandExecution/requestApproval", { body: '{"decision": "accept"}' }];

test("the API needs the token in its header, and no foreign host or origin is served", async (t) => {
  const server = await (await world(t)).serve(0, "--allow-origin", "https://tools.example.com");
  assert.match(server.url, /^http:\/\/127\.0\.0\.1:\d+\/#token=[\da-f]{64}$/);
  const list = (headers: Record<string, string>) => outcome(server, "/api/thread/list", { body: "", headers });
  assert.match(await list({}), /^200 {"data":\[\]/);
  assert.match(await list({ authorization: "", cookie: `token=${server.token}` }), /^401 .*token/);
  assert.match(await outcome(server, "/api/events", { headers: { authorization: "Bearer wrong" } }), /^401/);
  assert.match(await outcome(server, "/api/answers/any", { body: "", headers: { authorization: "" } }), /^401/);
  for (const origin of ["https://example.com", "http://127.0.0.1:1", "null"]) {
    assert.match(await list({ origin }), /^403 .*--allow-origin/);
  }
  assert.match(await outcome(server, "/", { headers: { host: "example.com" } }), /^403 .*--allow-host/);

  const headers = { origin: "https://tools.example.com", authorization: "" };
  const preflight = (await open(server, "/api/thread/list", { method: "OPTIONS", headers })).resume();
  assert.deepEqual([preflight.statusCode, preflight.headers["access-control-allow-origin"]], [204, headers.origin]);
  const page = await open(server, "/", { headers: { authorization: "" } });
  assert.match(String(page.headers["content-security-policy"]), /default-src 'none'; script-src 'self';/);
  assert.match(await text(page), /<title>Latigo/);
});

test("bad input gets an error that names the cause", async (t) => {
  const server = await (await world(t)).serve();
  const thread = (await post(server, "thread/start", {})).thread.id;
  const tooMany = Array.from({ length: 101 }, () => `thread=${crypto.randomUUID()}`).join("&");
  const cases: [string, Options, RegExp][] = [
    ["/api/thread/list", { body: "{" }, /^400 .*the body is not JSON/],
    ["/api/thread/explode", { body: "" }, /^404 .*unknown method thread\/explode/],
    ["/api/thread/read", { body: "{}" }, /^400 .*threadId/],
    ["/api/thread/list", { body: `${"[".repeat(99)}${"]".repeat(99)}` }, /^400 .*nested/],
    ["/api/events?thread=nine", {}, /^400 .*nine is not THREAD_ID/],
    ["/api/events?threads=nine", {}, /^400 .*not threads/],
    [`/api/events?${tooMany}`, {}, /^400 .*at most 100/],
    [`/api/events?thread=${thread}`, { headers: { "last-event-id": `${thread}:x` } }, /^400 .*:x is not/],
    [`/api/answers/${thread}.0`, ACCEPT, /^410 .*not open/],
    ["/../Cargo.toml", {}, /^404 .*no such page/],
  ];
  for (const [path, options, expected] of cases) assert.match(await outcome(server, path, options), expected);
});

test("any of several web servers on one app server can serve the next request", async (t) => {
  const w = await world(t, escalated("touch made"));
  const remote = ["--remote", (await w.listen()).url, "--remote-auth-token-file", w.tokenFile];
  const [one, two, three] = [await w.serve(0, ...remote), await w.serve(0, ...remote), await w.serve(0, ...remote)];
  const thread = await startTurn(one);
  assert.equal(await one.stop("SIGTERM"), 0);
  const { id } = await first(two, thread, APPROVAL);
  assert.equal(await outcome(three, `/api/answers/${id}`, ACCEPT), "204 ");
  assert.equal((await first(two, thread, "turn/completed")).params.turn.status, "completed");
  assert(w.exists("made"));
  assert.match(await outcome(three, `/api/answers/${id}`, ACCEPT), /^410/);
});

test("a mistyped answer is refused, and leaves its question open", async (t) => {
  const w = await world(t, escalated("touch made"));
  const server = await w.serve();
  const thread = await startTurn(server);
  const answers = `/api/answers/${(await first(server, thread, APPROVAL)).id}`;
  for (const body of ['{"decision":"acept"}', '{"decison":"accept"}', '"accept"']) {
    assert.match(await outcome(server, answers, { body }), /^400 .*no answer to an approval/);
  }
  assert.equal(await outcome(server, answers, ACCEPT), "204 ");
  await first(server, thread, "turn/completed");
  assert(w.exists("made"));
});

test("an app server that refuses or has gone is reported", async (t) => {
  const w = await world(t);
  const upstream = await w.listen();
  await assert.rejects(w.serve(0, "--remote", upstream.url), /exited with 1: .*does not let this client in/);
  await assert.rejects(w.serve(upstream.port), /exited with 1: .*cannot listen on 127.0.0.1/);
  const server = await w.serve(0, "--remote", upstream.url, "--remote-auth-token-file", w.tokenFile);
  await upstream.stop("SIGKILL");
  assert.match(await outcome(server, "/api/thread/list", { body: "" }), /^502 .*cannot reach/);
  assert.equal(await outcome(server, "/healthz"), "200 ok\n");
});

test("a server that is told to stop still takes the approval that its turn needs", async (t) => {
  const w = await world(t, escalated("touch made"), say("finished"));
  const server = await w.serve();
  const thread = await startTurn(server);
  const { id } = await first(server, thread, APPROVAL);
  const stopped = server.stop("SIGTERM");
  await open(server, `/api/answers/${id}`, ACCEPT);
  assert.equal(await stopped, 0);
  const { turns } = (await (await w.connect()).request("thread/read", { threadId: thread, includeTurns: true })).thread;
  assert.deepEqual([turns[0]?.status, w.exists("made")], ["completed", true]);
});

test("a token of one's own is used, and kept from the agent's commands", async (t) => {
  const w = await world(t);
  const [file, token] = [`${w.process.cwd}/secret`, "a-token-of-my-own-making"];
  fs.writeFileSync(file, token);
  const server = await w.serve(0, "--token-file", file);
  assert.equal(server.token, token);
  const { stdout, stderr } = await post(server, "command/exec", { command: ["sh", "-c", "echo ran; cat secret"] });
  assert.equal(stdout, "ran\n", stderr);
});
