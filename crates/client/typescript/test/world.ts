// A throwaway home and workspace for the real binary, with a model service on loopback that follows a script.

import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import type { AddressInfo } from "node:net";
import os from "node:os";
import path from "node:path";
import { text } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { fileURLToPath } from "node:url";
import { type ClientOptions, type Latigo, type ProcessOptions, spawn } from "@latigo/sdk/node";

const PROGRAM = process.env.LATIGO_BIN ?? fileURLToPath(new URL("../../../../target/debug/latigo", import.meta.url));

/** An output item of the Responses API, a status to fail with, or a reply that never comes. */
export type Reply = Record<string, unknown> | number | "silence";

export const say = (text: string): Reply => ({
  type: "message",
  role: "assistant",
  content: [{ type: "output_text", text }],
  delta: text,
});
export const call = (name: string, input: object): Reply => ({
  type: "function_call",
  name,
  arguments: JSON.stringify(input),
});
export const escalated = (cmd: string): Reply =>
  call("exec_command", { cmd, sandbox_permissions: "require_escalated", justification: "it must" });
export const patch = (operations: string): Reply => ({
  type: "custom_tool_call",
  name: "apply_patch",
  input: `*** Begin Patch\n${operations}\n*** End Patch\n`,
});

export interface World {
  /** The replies of each model. When they run out, it says "done". */
  script: Record<"main" | "helper", Reply[]>;
  /** The body of each request to a model. */
  requests: string[];
  process: Required<ProcessOptions>;
  exists(name: string): boolean;
  connect(options?: ClientOptions & ProcessOptions): Promise<Latigo>;
}

export async function world(test: TestContext, ...replies: Reply[]): Promise<World> {
  const root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "latigo-test-")));
  const [home, cwd] = [path.join(root, "home"), path.join(root, "work")];
  const clients: Latigo[] = [];
  const self: World = {
    script: { main: replies, helper: [] },
    requests: [],
    process: {
      command: PROGRAM,
      args: ["app-server"],
      cwd,
      env: { PATH: process.env.PATH, HOME: root, LATIGO_HOME: home },
    },
    exists: (name) => fs.existsSync(path.join(cwd, name)),
    async connect(options) {
      const client = await spawn({ ...self.process, ...options });
      clients.push(client);
      return client;
    },
  };
  const server = http.createServer(async (request, response) => {
    if (request.method !== "POST") return void response.writeHead(404).end();
    const body = await text(request);
    const script = JSON.parse(body).model === "helper" ? self.script.helper : self.script.main;
    respond(response, script.shift() ?? say("done"), self.requests.push(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  for (const folder of [home, cwd]) fs.mkdirSync(folder);
  const config = `model = "gpt-5.5"\nmodel_provider = "scripted"\nmodel_providers.scripted.base_url = "${url}"\n`;
  fs.writeFileSync(path.join(home, "config.toml"), config);
  test.after(async () => {
    await Promise.all(clients.map((client) => client.close()));
    server.close().closeAllConnections();
    fs.rmSync(root, { recursive: true });
  });
  return self;
}

function respond(response: http.ServerResponse, reply: Reply, serial: number): void {
  if (reply === "silence") return;
  if (typeof reply === "number") return void response.writeHead(reply).end('{"error": {"message": "no such widget"}}');
  const { delta, ...item } = { id: `item_${serial}`, call_id: `call_${serial}`, delta: undefined, ...reply };
  const events = [
    { type: "response.output_item.added", item },
    ...(delta ? [{ type: "response.output_text.delta", item_id: item.id, delta }] : []),
    { type: "response.output_item.done", item },
    { type: "response.completed", response: { usage: { input_tokens: 100, output_tokens: 10 } } },
  ];
  response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
}
