// Hands the server's notifications and requests to the run and the callbacks of the thread that they are about.

import type { Receiver, Response } from "./connection.js";
import { type DisconnectedError, messageOf } from "./errors.js";
import type { ServerNotification, ServerRequest, ThreadId, ThreadItem } from "./generated/index.js";
import { answer, type Handlers, hasCallback, type ThreadHandlers } from "./handlers.js";
import { INTERNAL_ERROR } from "./message.js";

const UNKNOWN_METHOD = -32601;

/** What the router needs of a run. */
export interface Follower {
  readonly handlers: Handlers;
  hear(notification: ServerNotification): void;
  /** Interrupts the turn, and fails the run once that has ended. */
  abort(cause: unknown): void;
  fail(cause: unknown): void;
}

export interface ConnectionHandlers extends Handlers {
  /** Hears every notification, whether or not it belongs to a run. */
  onNotification?: (notification: ServerNotification) => void;
  /** For a thread that other clients share: a request with no callback here is left to them, and not declined. */
  leaveUnhandled?: boolean;
}

export class Router implements Receiver {
  readonly threads = new Map<ThreadId, ThreadHandlers>();
  readonly runs = new Map<ThreadId, Follower>();
  readonly #handlers: ConnectionHandlers;
  /** The parent of each open sub-agent. */
  readonly #parents = new Map<ThreadId, ThreadId>();
  /** By thread and item, since a model's call ids need not be unique across threads. */
  readonly #openItems = new Map<ThreadId, Map<string, ThreadItem>>();
  readonly #openRequests = new Map<unknown, AbortController>();

  constructor(handlers: ConnectionHandlers) {
    this.#handlers = handlers;
  }

  notify(notification: ServerNotification): void {
    this.#track(notification);
    const { method, params } = notification;
    const thread = "threadId" in params ? params.threadId : "thread" in params ? params.thread.id : null;
    const run = this.#nearestRun(thread);
    if (method === "thread/closed" || method === "thread/deleted") this.#forget(params.threadId);
    try {
      this.#handlers.onNotification?.(notification);
    } catch (error) {
      report(error, run);
    }
    run?.hear(notification);
  }

  ask(request: ServerRequest, respond: (response: Response) => void): void {
    const { id, method, params } = request;
    const layers: ThreadHandlers[] = this.#ancestry(params.threadId).flatMap((thread) => [
      this.runs.get(thread)?.handlers ?? {},
      this.threads.get(thread) ?? {},
    ]);
    layers.push(this.#handlers);
    if (this.#handlers.leaveUnhandled && !hasCallback(request, layers)) return;
    const itemId = "itemId" in params ? params.itemId : "callId" in params ? params.callId : null;
    const item = itemId ? this.#openItems.get(params.threadId)?.get(itemId) : undefined;
    const [run, withdrawal] = [this.#nearestRun(params.threadId), new AbortController()];
    // After a resume, a request that is still open comes again.
    this.#openRequests.get(id)?.abort();
    this.#openRequests.set(id, withdrawal);
    answer(request, layers, { signal: withdrawal.signal, item })
      .then((result) => {
        if (withdrawal.signal.aborted) return;
        respond(result ? { result } : { error: { code: UNKNOWN_METHOD, message: `unknown method ${method}` } });
      })
      .catch((error: unknown) => {
        if (withdrawal.signal.aborted) return;
        report(error, run);
        respond({ error: { code: INTERNAL_ERROR, message: messageOf(error) } });
      });
  }

  disconnect(error: DisconnectedError): void {
    for (const withdrawal of this.#openRequests.values()) withdrawal.abort(error);
    for (const run of this.runs.values()) run.fail(error);
  }

  #track({ method, params }: ServerNotification): void {
    if (method === "thread/started" && params.thread.parentThreadId) {
      this.#parents.set(params.thread.id, params.thread.parentThreadId);
    } else if (method === "thread/deleted") {
      this.threads.delete(params.threadId);
    } else if (method === "item/started") {
      const items = this.#openItems.get(params.threadId) ?? new Map<string, ThreadItem>();
      this.#openItems.set(params.threadId, items.set(params.item.id, params.item));
    } else if (method === "item/completed") {
      this.#openItems.get(params.threadId)?.delete(params.item.id);
    } else if (method === "turn/completed") {
      // An item that was lost with a server never completes.
      this.#openItems.delete(params.threadId);
    } else if (method === "serverRequest/resolved") {
      this.#openRequests.get(params.requestId)?.abort();
      this.#openRequests.delete(params.requestId);
    }
  }

  #forget(thread: ThreadId): void {
    this.#parents.delete(thread);
    this.#openItems.delete(thread);
  }

  /** The thread, then its parent, and so on. */
  #ancestry(thread: ThreadId | null | undefined): ThreadId[] {
    const ancestry: ThreadId[] = [];
    for (let next = thread; next && !ancestry.includes(next); next = this.#parents.get(next)) ancestry.push(next);
    return ancestry;
  }

  #nearestRun(thread: ThreadId | null): Follower | undefined {
    return this.#ancestry(thread)
      .map((id) => this.runs.get(id))
      .find((run) => run !== undefined);
  }
}

/** A callback has thrown. Outside a run there is no caller to tell. */
function report(error: unknown, run: Follower | undefined): void {
  if (run) run.abort(error);
  else console.error(error);
}
