// A conversation with the agent, and the ways to open one.

import type { Connection } from "./connection.js";
import type * as wire from "./generated/index.js";
import { type ThreadHandlers, toolSpecs } from "./handlers.js";
import type { Router } from "./router.js";
import { ActiveRun, type Input, type Run, type RunOptions, type RunResult } from "./run.js";

type Options<Params> = Omit<Params, "threadId" | "dynamicTools"> & ThreadHandlers;
export type StartOptions = Options<wire.ThreadStartParams>;
export type ResumeOptions = Options<wire.ThreadResumeParams>;
export type ForkOptions = Options<wire.ThreadForkParams>;

export class Thread {
  readonly id: wire.ThreadId;
  /** The thread and its settings as they were when it was opened. After a resume or a fork, it has the turns so far. */
  readonly opened: wire.ThreadOpenResponse;
  readonly #connection: Connection;
  readonly #router: Router;

  constructor(connection: Connection, router: Router, opened: wire.ThreadOpenResponse, handlers: ThreadHandlers) {
    this.id = opened.thread.id;
    this.opened = opened;
    this.#connection = connection;
    this.#router = router;
    // A thread that is resumed while it is open keeps the callbacks and tools that are not given again.
    router.threads.set(this.id, { ...router.threads.get(this.id), ...handlers });
  }

  /** Runs a turn to its end. A turn that fails throws a `TurnFailedError`. */
  async run(input: Input, options: RunOptions = {}): Promise<RunResult> {
    return new ActiveRun(this.#connection, this.#router, this.id, input, options).keepNoEvents().result;
  }

  /** Starts a turn whose events can be read, and which can be steered. */
  stream(input: Input, options: RunOptions = {}): Run {
    return new ActiveRun(this.#connection, this.#router, this.id, input, options);
  }

  /** A new thread with this one's history, and with its callbacks and tools unless others are given. */
  async fork(options: ForkOptions = {}): Promise<Thread> {
    const opened = await this.#connection.request("thread/fork", { ...toParams(options), threadId: this.id });
    return new Thread(this.#connection, this.#router, opened, { ...this.#router.threads.get(this.id), ...options });
  }

  /** Lets the server unload the thread. It stays stored, and can be resumed. */
  async close(): Promise<void> {
    // The end of the turn would never be heard of.
    if (this.#router.runs.has(this.id))
      throw new Error(`thread ${this.id} has a run; interrupt that, or let it finish`);
    this.#router.threads.delete(this.id);
    await this.#connection.request("thread/unsubscribe", { threadId: this.id });
  }
}

/** The callbacks stay in, and are left out of the JSON. */
export function toParams<T extends ThreadHandlers>({
  tools,
  ...params
}: T): Omit<T, "tools"> & Pick<wire.ThreadStartParams, "dynamicTools"> {
  return { ...params, dynamicTools: toolSpecs(tools) };
}
