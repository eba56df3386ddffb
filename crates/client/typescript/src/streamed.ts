// How much of each open item's text the client has, so that a replay can be cut to what is new.

import type { DeltaNotification, ThreadId, ThreadItem } from "./generated/index.js";

/** Lengths of text, by the part of an item that they belong to. */
type Lengths = Map<string, number>;

interface Progress {
  delivered: Lengths;
  /** What the server has sent since it last started the item. */
  received: Lengths;
}

export class StreamedText {
  readonly #threads = new Map<ThreadId, Map<string, Progress>>();

  /** Whether the item is news to the client. */
  start(thread: ThreadId, item: ThreadItem): boolean {
    const items = this.#threads.get(thread) ?? new Map<string, Progress>();
    const known = items.get(item.id);
    items.set(item.id, { delivered: known?.delivered ?? lengthsOf(item), received: lengthsOf(item) });
    this.#threads.set(thread, items);
    return !known;
  }

  /** The end of the delta that the client does not have yet. */
  unseen({ threadId, itemId, summaryIndex, contentIndex, delta }: DeltaNotification): string {
    const progress = this.#threads.get(threadId)?.get(itemId);
    if (!progress) return delta;
    const part = partName(summaryIndex, contentIndex);
    const [delivered, offset] = [progress.delivered.get(part) ?? 0, progress.received.get(part) ?? 0];
    progress.received.set(part, offset + delta.length);
    progress.delivered.set(part, Math.max(delivered, offset + delta.length));
    return delta.slice(Math.max(0, delivered - offset));
  }

  complete(thread: ThreadId, item: string): void {
    this.#threads.get(thread)?.delete(item);
  }

  forget(thread: ThreadId): void {
    this.#threads.delete(thread);
  }
}

function partName(summaryIndex?: number | null, contentIndex?: number | null): string {
  return `${summaryIndex ?? ""}/${contentIndex ?? ""}`;
}

function lengthsOf(item: ThreadItem): Lengths {
  switch (item.type) {
    case "agentMessage":
      return new Map([[partName(), item.text.length]]);
    case "commandExecution":
      return new Map([[partName(), item.aggregatedOutput?.length ?? 0]]);
    case "reasoning":
      return new Map([
        ...item.summary.map((text, index) => [partName(index), text.length] as const),
        ...item.content.map((text, index) => [partName(null, index), text.length] as const),
      ]);
    default:
      return new Map();
  }
}
