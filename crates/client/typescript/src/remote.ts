// The transport to `latigo app-server --listen ws://…`: a WebSocket with a token, which reconnects by itself.

import { AccessError } from "./errors.js";
import { reconnecting } from "./reconnecting.js";
import { expectConfidential, type TokenOptions } from "./token.js";
import type { Transport } from "./transport.js";
import { type WebSocketLike, webSocketTransport } from "./websocket.js";

const PROBE_TIMEOUT_MS = 5000;

type WebSocketClass = new (url: string, protocols: string[]) => WebSocketLike;

export interface RemoteOptions extends TokenOptions {
  /** By default the global one. Node 20 has none, so give it that of the `ws` package. */
  WebSocket?: WebSocketClass;
}

/** `url` starts with `ws://` or `wss://`. */
export function remoteTransport(url: string, options: RemoteOptions): Transport {
  expectConfidential(new URL(url), options);
  const { token, WebSocket = (globalThis as { WebSocket?: WebSocketClass }).WebSocket } = options;
  if (!WebSocket) throw new Error("there is no global WebSocket; pass one in the options, such as the `ws` package's");
  return reconnecting(() => {
    // A browser can set no header on a WebSocket but this one.
    const transport = webSocketTransport(new WebSocket(url, ["latigo", `bearer.${token}`]));
    return { ...transport, messages: explainingRefusal(transport.messages, url, token) };
  });
}

/** A WebSocket does not say why it was refused, so a plain request finds out. */
async function* explainingRefusal(messages: AsyncIterable<string>, url: string, token: string): AsyncGenerator<string> {
  let wasAccepted = false;
  try {
    for await (const message of messages) {
      wasAccepted = true;
      yield message;
    }
  } catch (cause) {
    throw (!wasAccepted && (await refusal(url, token))) || cause;
  }
}

async function refusal(url: string, token: string): Promise<AccessError | undefined> {
  try {
    const [headers, signal] = [{ authorization: `Bearer ${token}` }, AbortSignal.timeout(PROBE_TIMEOUT_MS)];
    const response = await fetch(url.replace(/^ws/, "http"), { headers, signal });
    const reason = await response.text();
    return AccessError.STATUSES.includes(response.status) ? new AccessError(reason.trim()) : undefined;
  } catch {
    return undefined;
  }
}
