// What a scripted model can say, and how it streams that in the format of the Responses API.

import type { ServerResponse } from "node:http";
import { setTimeout } from "node:timers/promises";

/** A piece of streamed text, a wait in milliseconds, or a wait for the test. */
export type Piece = string | number | Promise<unknown>;
type Item = { type: string; pieces?: Piece[]; [member: string]: unknown };
/** Output items, a status to fail with, or a reply that never comes. */
export type Reply = Item | Item[] | number | "silence";

const textOf = (pieces: Piece[]): string => pieces.filter((piece) => typeof piece === "string").join("");

export const say = (...pieces: Piece[]): Item => ({
  type: "message",
  role: "assistant",
  content: [{ type: "output_text", text: textOf(pieces) }],
  pieces,
});
export const think = (...pieces: Piece[]): Item => ({
  type: "reasoning",
  summary: [{ type: "summary_text", text: textOf(pieces) }],
  pieces,
});
export const call = (name: string, input: object): Item => ({
  type: "function_call",
  name,
  arguments: JSON.stringify(input),
});
export const escalated = (cmd: string, more: object = {}): Item =>
  call("exec_command", { cmd, sandbox_permissions: "require_escalated", justification: "it must", ...more });
export const patch = (operations: string): Item => ({
  type: "custom_tool_call",
  name: "apply_patch",
  input: `*** Begin Patch\n${operations}\n*** End Patch\n`,
});

export async function respond(response: ServerResponse, reply: Reply, serial: number): Promise<void> {
  if (reply === "silence") return;
  if (typeof reply === "number") return void response.writeHead(reply).end('{"error": {"message": "no such widget"}}');
  const send = (type: string, event: object) => response.write(`data: ${JSON.stringify({ type, ...event })}\n\n`);
  for (const [index, { pieces = [], ...rest }] of [reply].flat().entries()) {
    const name = index === 0 ? serial : `${serial}_${index}`;
    const item = { id: `item_${name}`, call_id: `call_${name}`, ...rest };
    const kind = item.type === "reasoning" ? "reasoning_summary_text" : "output_text";
    send("response.output_item.added", { output_index: index, item });
    for (const piece of pieces) {
      if (typeof piece !== "string") await (typeof piece === "number" ? setTimeout(piece) : piece);
      else send(`response.${kind}.delta`, { output_index: index, item_id: item.id, summary_index: 0, delta: piece });
    }
    send("response.output_item.done", { output_index: index, item });
  }
  send("response.completed", { response: { usage: { input_tokens: 100, output_tokens: 10 } } });
  response.end();
}
