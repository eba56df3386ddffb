// A thread's items as rows, in the order that they are stored: by completion, with the open ones last.

import type { protocol } from "@latigo/sdk";
import { type Signal, signal } from "@preact/signals";

export interface ItemRow {
  kind: "item";
  key: string;
  turnId: protocol.TurnId;
  item: Signal<protocol.ThreadItem>;
  isOpen: Signal<boolean>;
  /** How much output has come since the item started. */
  outputBytes: Signal<number>;
  /** The user's choice. It is kept here because a row that is scrolled out of sight has no element. */
  isUnfolded: Signal<boolean | undefined>;
}

export type Row =
  ItemRow | { kind: "turnEnd"; key: string; turn: protocol.Turn } | { kind: "notice"; key: string; text: string };

/** Of a running command's output, only this much of the end is shown. */
const MAX_OUTPUT_LENGTH = 256 << 10;

export class Timeline {
  readonly rows = signal<readonly Row[]>([]);
  readonly #items = new Map<string, ItemRow>();
  readonly #done = new Set<Row>();
  readonly #open = new Set<ItemRow>();
  #hasNewOrder = true;

  constructor(turns: readonly protocol.Turn[] = []) {
    for (const turn of turns) {
      const isRunning = turn.status === "inProgress";
      for (const item of turn.items) {
        this.#place(turn.id, item, isRunning && "status" in item && item.status === "inProgress");
      }
      if (!isRunning) this.#end(turn);
    }
    this.#publish();
  }

  item(turnId: protocol.TurnId, itemId: protocol.ItemId): protocol.ThreadItem | undefined {
    return this.#items.get(keyOf(turnId, itemId))?.item.value;
  }

  apply(notifications: readonly protocol.ServerNotification[]): void {
    for (const notification of notifications) this.#apply(notification);
    this.#publish();
  }

  #apply({ method, params }: protocol.ServerNotification): void {
    switch (method) {
      case "item/started":
      case "item/completed":
        this.#place(params.turnId, params.item, method === "item/started");
        break;
      case "item/agentMessage/delta":
      case "item/reasoning/summaryTextDelta":
      case "item/reasoning/textDelta":
      case "item/commandExecution/outputDelta": {
        const row = this.#items.get(keyOf(params.turnId, params.itemId));
        if (!row) break;
        row.item.value = extended(row.item.value, params);
        if (method === "item/commandExecution/outputDelta") row.outputBytes.value += bytesIn(params.delta);
        break;
      }
      case "turn/completed":
        this.#end(params.turn);
        break;
      case "warning":
        this.#notice(params.message);
        break;
      case "hook/completed":
        for (const { kind, text } of params.run.entries) {
          if (kind !== "context") this.#notice(`A ${params.run.eventName} hook says: ${text}`);
        }
        break;
    }
  }

  #place(turnId: protocol.TurnId, item: protocol.ThreadItem, isOpen: boolean): void {
    const key = keyOf(turnId, item.id);
    const row: ItemRow = this.#items.get(key) ?? {
      kind: "item",
      key,
      turnId,
      item: signal(item),
      isOpen: signal(isOpen),
      outputBytes: signal(0),
      isUnfolded: signal(undefined),
    };
    row.outputBytes.value = isOpen && item.type === "commandExecution" ? bytesIn(item.aggregatedOutput ?? "") : 0;
    row.item.value = item;
    row.isOpen.value = isOpen;
    this.#items.set(key, row);
    this.#open.delete(row);
    this.#done.delete(row);
    (isOpen ? this.#open : this.#done).add(row);
    this.#hasNewOrder = true;
  }

  #end(turn: protocol.Turn): void {
    // What is still open was cut off by a crash, and has not been stored.
    for (const { key } of this.#open) this.#items.delete(key);
    this.#open.clear();
    this.#append({ kind: "turnEnd", key: turn.id, turn });
  }

  #notice(text: string): void {
    this.#append({ kind: "notice", key: `notice ${this.#done.size} ${text}`, text });
  }

  #append(row: Row): void {
    this.#done.add(row);
    this.#hasNewOrder = true;
  }

  #publish(): void {
    if (this.#hasNewOrder) this.rows.value = [...this.#done, ...this.#open];
    this.#hasNewOrder = false;
  }
}

/** A model's call ids need not be unique across turns. */
function keyOf(turnId: protocol.TurnId, itemId: protocol.ItemId): string {
  return `${turnId} ${itemId}`;
}

function extended(item: protocol.ThreadItem, more: protocol.DeltaNotification): protocol.ThreadItem {
  const { delta, summaryIndex, contentIndex } = more;
  switch (item.type) {
    case "agentMessage":
      return { ...item, text: item.text + delta };
    case "commandExecution":
      return { ...item, aggregatedOutput: ((item.aggregatedOutput ?? "") + delta).slice(-MAX_OUTPUT_LENGTH) };
    case "reasoning": {
      const [field, index] =
        contentIndex == null ? (["summary", summaryIndex ?? 0] as const) : (["content", contentIndex] as const);
      const parts = [...item[field]];
      parts[index] = (parts[index] ?? "") + delta;
      return { ...item, [field]: parts };
    }
    default:
      return item;
  }
}

function bytesIn(text: string): number {
  return new TextEncoder().encode(text).length;
}
