// Any message of the protocol, as the transports that look into messages see it.

import type { ThreadId } from "./generated/index.js";

/** A request has `id` and `method`, a notification `method` alone, and a response `id` alone. */
export interface Message {
  id?: number | string;
  method?: string;
  params?: { threadId?: ThreadId; [member: string]: unknown };
  result?: unknown;
  error?: { code: number; message: string };
}

export type Request = Message & Required<Pick<Message, "id" | "method">>;

export const INTERNAL_ERROR = -32603;

/** The server recognises a repetition of these by its `clientUserMessageId`. */
const SENDS_INPUT = /^turn\/(start|steer)$/;
/** The last words of methods that do no harm if they are done twice. Two threads started leave one unused and empty. */
const REPEATABLE = [
  "initialize",
  "thread/start",
  "thread/resume",
  "thread/unsubscribe",
  "thread/name/set",
  "thread/settings/update",
  "turn/interrupt",
  "/catchUp",
  "/get",
  "/list",
  "/read",
  "/readFile",
  "/readDirectory",
  "/getMetadata",
];

/** Text that is no message comes out as one with no members. */
export function parse(text: string): Message {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return {};
  }
}

export function isRequest(message: Message): message is Request {
  return message.id !== undefined && message.method !== undefined;
}

export function isRepeatable({ method }: Request): boolean {
  return SENDS_INPUT.test(method) || REPEATABLE.some((ending) => method.endsWith(ending));
}

/** Gives a user's message an id if it lacks one, so that it can be sent again. */
export function withMessageId(request: Request): Request {
  if (!SENDS_INPUT.test(request.method) || request.params?.clientUserMessageId) return request;
  // Browsers keep `randomUUID` from pages that came over plain HTTP.
  const clientUserMessageId = crypto.getRandomValues(new Uint32Array(4)).join("-");
  return { ...request, params: { ...request.params, clientUserMessageId } };
}

export function cutOff({ id }: Request, cause: string): Message {
  const message = `the connection was lost (${cause}), so whether the server did this is not known`;
  return { id, error: { code: INTERNAL_ERROR, message } };
}
