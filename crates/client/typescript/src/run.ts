// One turn, followed from its start to its end.

import { Channel } from "./channel.js";
import type { Connection } from "./connection.js";
import { TurnFailedError } from "./errors.js";
import type * as wire from "./generated/index.js";
import type { Handlers } from "./handlers.js";
import type { Follower, Router } from "./router.js";

export type Input = string | wire.UserInput[];

/** Settings such as `model` also hold for later turns. Callbacks are for this run, and win over the thread's. */
export interface RunOptions extends Handlers, Omit<wire.TurnStartParams, "threadId" | "input"> {
  /** Interrupts the turn. Once that has ended, the run fails with the signal's reason. */
  signal?: AbortSignal;
}

export interface RunResult {
  /** Its status is `completed` or `interrupted`. */
  turn: wire.Turn;
  /** The agent's last message that was not a remark along the way. */
  finalResponse: string | undefined;
  /** What the thread itself did in this turn, without its sub-agents. */
  items: wire.ThreadItem[];
  usage: wire.ThreadTokenUsage | undefined;
}

/**
 * Iterating gives the notifications of the thread and its sub-agents, up to the turn's own `turn/completed`, and then
 * throws if `result` fails. Leaving the loop early does not stop the turn.
 */
export interface Run extends AsyncIterable<wire.ServerNotification> {
  readonly result: Promise<RunResult>;
  /** Gives the agent more input, which it reads at its next step. */
  steer(input: Input): Promise<void>;
  /** Asks for the turn to stop. `result` then has the status `interrupted`. */
  interrupt(): Promise<void>;
}

/** Making one starts the turn. */
export class ActiveRun implements Run, Follower {
  readonly handlers: Handlers;
  readonly result: Promise<RunResult>;
  readonly #events = new Channel<wire.ServerNotification>();
  readonly #connection: Connection;
  readonly #threadId: wire.ThreadId;
  readonly #started: Promise<wire.TurnId>;
  readonly #items: wire.ThreadItem[] = [];
  #turnId: wire.TurnId | undefined;
  #usage: wire.ThreadTokenUsage | undefined;
  #aborted: { cause: unknown } | undefined;
  #settle!: (outcome: RunResult | { cause: unknown }) => void;

  constructor(connection: Connection, router: Router, threadId: wire.ThreadId, input: Input, options: RunOptions) {
    const { signal, ...params } = options;
    signal?.throwIfAborted();
    if (router.runs.has(threadId))
      throw new Error(`thread ${threadId} already has a run; steer that, or let it finish`);
    this.handlers = options;
    this.#connection = connection;
    this.#threadId = threadId;

    const abort = (): void => this.abort(signal?.reason);
    signal?.addEventListener("abort", abort);
    router.runs.set(threadId, this);
    this.result = new Promise((resolve, reject) => {
      this.#settle = (outcome) => {
        signal?.removeEventListener("abort", abort);
        router.runs.delete(threadId);
        this.#events.end("cause" in outcome ? outcome : undefined);
        if ("cause" in outcome) reject(outcome.cause);
        else resolve(outcome);
      };
    });
    this.#started = new Promise((resolve, reject) => {
      const begin = ({ turn }: wire.TurnStartResponse): void => {
        this.#turnId = turn.id;
        resolve(turn.id);
        // A `clientUserMessageId` that has been used before names a turn that may be long over.
        if (turn.status === "inProgress") return;
        this.#items.push(...turn.items);
        this.#end(turn);
      };
      // The callbacks among the params are left out of the JSON.
      connection.post("turn/start", { ...params, threadId, input: toInput(input) }, { resolve: begin, reject });
    });
    this.#started.catch((cause: unknown) => this.fail(cause));
    // A caller who iterates gets the failure from the loop.
    this.result.catch(() => {});
  }

  [Symbol.asyncIterator](): AsyncIterator<wire.ServerNotification> {
    return this.#events[Symbol.asyncIterator]();
  }

  /** For a caller who only wants the result. */
  keepNoEvents(): this {
    this.#events.end();
    return this;
  }

  async steer(input: Input): Promise<void> {
    const params = { threadId: this.#threadId, expectedTurnId: await this.#started, input: toInput(input) };
    await this.#connection.request("turn/steer", params);
  }

  async interrupt(): Promise<void> {
    await this.#connection.request("turn/interrupt", { threadId: this.#threadId, turnId: await this.#started });
  }

  abort(cause: unknown): void {
    this.#aborted ??= { cause };
    // It fails only if the turn or the connection has ended, and either settles the run.
    this.interrupt().catch(() => {});
  }

  fail(cause: unknown): void {
    this.#settle({ cause });
  }

  hear(notification: wire.ServerNotification): void {
    // Until the turn has started, the thread's events are an earlier turn's.
    if (this.#turnId === undefined) return;
    this.#events.push(notification);
    const { method, params } = notification;
    if (method === "item/completed" && params.turnId === this.#turnId) this.#items.push(params.item);
    if (method === "thread/tokenUsage/updated" && params.turnId === this.#turnId) this.#usage = params.tokenUsage;
    if (method === "turn/completed" && params.turn.id === this.#turnId) this.#end(params.turn);
  }

  #end(turn: wire.Turn): void {
    const answers = this.#items.flatMap((item) =>
      item.type === "agentMessage" && item.phase !== "commentary" ? item.text : [],
    );
    const failure = turn.status === "failed" ? { cause: new TurnFailedError(turn) } : undefined;
    this.#settle(
      this.#aborted ?? failure ?? { turn, finalResponse: answers.at(-1), items: this.#items, usage: this.#usage },
    );
  }
}

function toInput(input: Input): wire.UserInput[] {
  return typeof input === "string" ? [{ type: "text", text: input }] : input;
}
