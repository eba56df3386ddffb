// What the agents are waiting to be told.

import type { Context, Handlers, protocol } from "@latigo/sdk";
import { signal } from "@preact/signals";

type Callbacks = Required<Handlers>;

export interface Asked<Kind extends keyof Callbacks> {
  kind: Kind;
  key: number;
  params: Parameters<Callbacks[Kind]>[0];
  item: protocol.ThreadItem | undefined;
  answer(answer: Awaited<ReturnType<Callbacks[Kind]>>): void;
}

export type Question = { [Kind in keyof Callbacks]: Asked<Kind> }[keyof Callbacks];

const open = signal<readonly Question[]>([]);
const parents = new Map<protocol.ThreadId, protocol.ThreadId>();
let lastKey = 0;

export const questionHandlers: Callbacks = {
  onCommandApproval: asking("onCommandApproval"),
  onFileChangeApproval: asking("onFileChangeApproval"),
  onPermissionsApproval: asking("onPermissionsApproval"),
  onQuestions: asking("onQuestions"),
  onElicitation: asking("onElicitation"),
};

/** Those of the thread and of its sub-agents. */
export function questionsOf(thread: protocol.ThreadId): Question[] {
  const isWithin = (other: protocol.ThreadId | undefined): boolean =>
    other !== undefined && (other === thread || isWithin(parents.get(other)));
  return open.value.filter(({ params }) => isWithin(params.threadId));
}

export function hearAboutParents({ method, params }: protocol.ServerNotification): void {
  if (method === "thread/started" && params.thread.parentThreadId) {
    parents.set(params.thread.id, params.thread.parentThreadId);
  }
}

function asking<Kind extends keyof Callbacks>(kind: Kind) {
  return (params: Asked<Kind>["params"], { item, signal: isOver }: Context) =>
    new Promise<Awaited<ReturnType<Callbacks[Kind]>>>((resolve) => {
      const key = ++lastKey;
      const close = (): void => {
        open.value = open.value.filter((other) => other.key !== key);
      };
      const answer: Asked<Kind>["answer"] = (given) => {
        resolve(given);
        close();
      };
      isOver.addEventListener("abort", close);
      open.value = [...open.value, { kind, key, params, item, answer } as Question];
    });
}
