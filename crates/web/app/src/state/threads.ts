// The list of threads.

import type { protocol } from "@latigo/sdk";
import { effect, signal, untracked } from "@preact/signals";
import { request } from "./session.js";

const PAGE_SIZE = 50;
/** Events come only for the threads on the screen, so the status of the others is asked for. */
const POLL_MS = { visible: 2000, hidden: 15_000 };
const SOURCES = ["cli", "vscode", "exec", "appServer"];

export type Activity = "idle" | "working" | "waiting";

export const searchTerm = signal("");
export const showsArchived = signal(false);
/** Undefined until the first answer. */
export const threads = signal<readonly protocol.Thread[] | undefined>(undefined);
export const hasMoreThreads = signal(false);
const limit = signal(PAGE_SIZE);

let poll: number | undefined;
let latestRefresh = 0;

export function keepListFresh(): void {
  effect(() => void refresh());
  document.addEventListener("visibilitychange", refreshList);
}

export function refreshList(): void {
  untracked(() => void refresh());
}

export function loadMoreThreads(): void {
  limit.value += PAGE_SIZE;
}

export function hearAboutThreads({ method }: protocol.ServerNotification): void {
  if (!/^(thread\/(status\/changed|name\/updated|archived|unarchived|deleted)|turn\/started)$/.test(method)) return;
  // These come in bursts.
  clearTimeout(poll);
  poll = setTimeout(refreshList, 50);
}

export function titleOf({ name, preview }: Pick<protocol.Thread, "name" | "preview">): string {
  return name || preview || "New thread";
}

export function activityOf(status: protocol.ThreadStatus): Activity {
  if (status.type !== "active") return "idle";
  return status.activeFlags.length > 0 ? "waiting" : "working";
}

async function refresh(): Promise<void> {
  const serial = ++latestRefresh;
  clearTimeout(poll);
  const page = await request("thread/list", {
    searchTerm: searchTerm.value.trim() || null,
    archived: showsArchived.value,
    limit: limit.value,
    sortKey: "updated_at",
    sourceKinds: SOURCES,
    // The next poll tries again, and a lost connection is shown elsewhere.
  }).catch(() => undefined);
  if (serial !== latestRefresh) return;
  clearTimeout(poll);
  poll = setTimeout(refreshList, POLL_MS[document.visibilityState]);
  if (!page) return;
  threads.value = page.data;
  hasMoreThreads.value = page.nextCursor !== null;
}
