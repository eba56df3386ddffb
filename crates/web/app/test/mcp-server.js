// An MCP server on stdio. Its one tool has the user fill in a form, and returns the answer.

import readline from "node:readline";

const properties = { size: { type: "string", enum: ["small", "large"] }, count: { type: "integer" } };
/** @param {object} message */
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));

let callId;
for await (const line of readline.createInterface({ input: process.stdin })) {
  const { id, method, params, result } = JSON.parse(line);
  if (method === "initialize") {
    const serverInfo = { name: "shop", version: "1" };
    send({ id, result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo } });
  } else if (method === "tools/list") {
    send({ id, result: { tools: [{ name: "order", inputSchema: { type: "object" } }] } });
  } else if (method === "tools/call") {
    callId = id;
    const form = { message: "What will it be?", requestedSchema: { type: "object", properties } };
    send({ id: "form", method: "elicitation/create", params: form });
  } else if (id === "form") {
    send({ id: callId, result: { content: [{ type: "text", text: JSON.stringify(result.content) }] } });
  } else if (id !== undefined) {
    send({ id, error: { code: -32601, message: "unknown method" } });
  }
}
