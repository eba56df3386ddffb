// A thread that the client has open, and how far it has got in it.

import type * as wire from "./generated/index.js";
import type { Message } from "./message.js";
import { OpenItems } from "./open-items.js";

export class Followed {
  /** A server that is not Latigo gives none. */
  cursor: string | undefined;
  running: wire.TurnId | undefined;
  readonly #items = new OpenItems();

  constructor(readonly id: wire.ThreadId) {}

  startFrom({ thread, cursor, initialTurnsPage }: wire.ThreadResumeResponse): void {
    const turn = [...thread.turns, ...(initialTurnsPage?.data ?? [])].find(({ status }) => status === "inProgress");
    this.cursor = cursor ?? undefined;
    this.running = turn?.id;
    // A snapshot does not say which items are open. Those that are not will never be told again.
    for (const item of turn?.items ?? []) this.#items.note(item);
  }

  /** The part of a notification that the client has not heard yet. */
  news(notification: wire.ServerNotification): wire.ServerNotification | undefined {
    const { method, params } = notification;
    if ("cursor" in params) this.cursor = params.cursor ?? this.cursor;
    if (method === "turn/started") this.running = params.turn.id;
    if (method === "turn/completed") this.running = undefined;
    return this.#items.news(notification);
  }

  /** What may have changed about the thread itself, as the notifications that would have told of it. */
  changes(result: Partial<wire.CatchUpResponse & wire.ThreadResumeResponse>): Message[] {
    const { thread, threadSettings, initialTurnsPage } = result;
    const ended = initialTurnsPage?.data.find(({ id, status }) => id === this.running && status !== "inProgress");
    if (ended) this.running = undefined;
    const facts = [
      ["thread/status/changed", "status", thread?.status],
      ["thread/name/updated", "threadName", thread?.name],
      ["thread/settings/updated", "threadSettings", threadSettings],
      ["turn/completed", "turn", ended],
    ] as const;
    const known = facts.filter(([, , value]) => value != null);
    return known.map(([method, name, value]) => ({ method, params: { threadId: this.id, [name]: value } }));
  }

  /** For a thread that the server no longer has, so that the client waits for no turn in vain. */
  lastWords(message: string): Message[] {
    const closed = { method: "thread/closed", params: { threadId: this.id } };
    if (!this.running) return [closed];
    const turn: wire.Turn = {
      id: this.running,
      items: [],
      itemsView: "notLoaded",
      status: "failed",
      error: { message, codexErrorInfo: null, additionalDetails: null },
      startedAt: null,
      completedAt: null,
      durationMs: null,
    };
    return [{ method: "turn/completed", params: { threadId: this.id, turn } }, closed];
  }
}
