// What can go wrong for a client.

import type { Turn } from "./generated/index.js";

/** The server answered a request with an error. */
export class RequestError extends Error {
  override readonly name = "RequestError";

  constructor(
    readonly method: string,
    readonly code: number,
    message: string,
  ) {
    super(`${method} failed: ${message}`);
  }
}

/** Everything that waits, and everything that is tried later, fails with this. */
export class DisconnectedError extends Error {
  override readonly name = "DisconnectedError";

  constructor(cause: unknown) {
    super(`the connection to the app server has ended: ${messageOf(cause)}`, { cause });
  }
}

/** The server refused the token, or the host or origin. It is the `cause` of a `DisconnectedError`. */
export class AccessError extends Error {
  static readonly STATUSES: readonly number[] = [401, 403];
  override readonly name = "AccessError";
}

/** The turn could not go on, for example because the model service refused it. `turn.error` has the details. */
export class TurnFailedError extends Error {
  override readonly name = "TurnFailedError";

  constructor(readonly turn: Turn) {
    super(turn.error?.message ?? "the turn failed");
  }
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}
