// The transport over a WebSocket, with one message a text frame.

import { Channel } from "./channel.js";
import type { Transport } from "./transport.js";

const [CONNECTING, OPEN] = [0, 1];
const NORMAL_CLOSURE = 1000;

/** The part of a browser's `WebSocket` that is used. The `ws` package has it too. */
export interface WebSocketLike {
  readonly readyState: number;
  send(message: string): void;
  close(code?: number): void;
  addEventListener(type: "open" | "error", listener: (event: object) => void): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
  addEventListener(type: "close", listener: (event: { code: number; reason: string }) => void): void;
}

/** Takes a socket that is open, or still connecting. */
export function webSocketTransport(socket: WebSocketLike): Transport {
  const messages = new Channel<string>();
  const unsent: string[] = [];
  const end = (why: string): void => messages.end({ cause: new Error(`the WebSocket ${why}`) });
  socket.addEventListener("open", () => {
    for (const message of unsent.splice(0)) socket.send(message);
  });
  socket.addEventListener("message", ({ data }) => messages.push(String(data)));
  // A browser keeps the cause to itself.
  socket.addEventListener("error", (event) => end("message" in event ? `failed: ${event.message}` : "failed"));
  socket.addEventListener("close", ({ code, reason }) => end(`closed with code ${code} ${reason}`.trim()));
  if (socket.readyState > OPEN) end("was already closed");
  return {
    messages,
    send: (message) => (socket.readyState === CONNECTING ? unsent.push(message) : socket.send(message)),
    close: () => socket.close(NORMAL_CLOSURE),
  };
}
