// A catch-up tells each unfinished item again from its start. This cuts out what the client already has.

import type { DeltaNotification, ServerNotification, ThreadItem } from "./generated/index.js";

/** The lengths of one of an item's texts. */
interface Text {
  clientHas: number;
  serverHasTold: number;
}

/** The items of one thread that have started and not completed. */
export class OpenItems {
  readonly #items = new Map<string, Map<string, Text>>();

  /** The client has this item, with its texts so far. */
  note(item: ThreadItem): void {
    const texts = textsOf(item).filter(([, text]) => text);
    const lengths = texts.map(([part, { length }]) => [part, { clientHas: length, serverHasTold: length }] as const);
    this.#items.set(item.id, new Map(lengths));
  }

  /** The part of a notification that the client has not heard yet. */
  news(notification: ServerNotification): ServerNotification | undefined {
    const { method, params } = notification;
    switch (method) {
      case "item/started": {
        const known = this.#items.get(params.item.id);
        for (const text of known?.values() ?? []) text.serverHasTold = 0;
        if (known) return undefined;
        this.note(params.item);
        break;
      }
      case "item/reasoning/summaryPartAdded": {
        const [texts, part] = [this.#items.get(params.itemId), partName(params.summaryIndex)];
        if (texts?.has(part)) return undefined;
        texts?.set(part, { clientHas: 0, serverHasTold: 0 });
        break;
      }
      case "item/agentMessage/delta":
      case "item/reasoning/summaryTextDelta":
      case "item/reasoning/textDelta":
      case "item/commandExecution/outputDelta": {
        const delta = this.#unheard(params);
        return delta ? { method, params: { ...params, delta } } : undefined;
      }
      case "item/completed":
        this.#items.delete(params.item.id);
        break;
      case "turn/completed":
      case "thread/reverted":
        this.#items.clear();
        break;
    }
    return notification;
  }

  #unheard({ itemId, summaryIndex, contentIndex, delta }: DeltaNotification): string {
    const [texts, part] = [this.#items.get(itemId), partName(summaryIndex, contentIndex)];
    const { clientHas, serverHasTold } = texts?.get(part) ?? { clientHas: 0, serverHasTold: 0 };
    const told = serverHasTold + delta.length;
    texts?.set(part, { clientHas: Math.max(clientHas, told), serverHasTold: told });
    return delta.slice(clientHas - serverHasTold);
  }
}

function partName(summaryIndex?: number | null, contentIndex?: number | null): string {
  return `${summaryIndex ?? ""}/${contentIndex ?? ""}`;
}

function textsOf(item: ThreadItem): (readonly [part: string, text: string])[] {
  switch (item.type) {
    case "agentMessage":
      return [[partName(), item.text]];
    case "commandExecution":
      return [[partName(), item.aggregatedOutput ?? ""]];
    case "reasoning":
      return [
        ...item.summary.map((text, index) => [partName(index), text] as const),
        ...item.content.map((text, index) => [partName(null, index), text] as const),
      ];
    default:
      return [];
  }
}
