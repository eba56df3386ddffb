// Which threads are on the screen. The address has their ids, so a reload or a bookmark shows the same.

import { signal } from "@preact/signals";

const MAX_PANES = 4;

/** From left to right. With none, the page for a new thread is shown. */
export const shownThreads = signal(inAddress());
/** The pane that keys act on, and that a click in the list replaces. */
export const focusedThread = signal(shownThreads.value[0]);
/** On a narrow screen the list covers the panes, and only while this is set. */
export const isListOpen = signal(false);

addEventListener("popstate", () => adopt(inAddress()));

export function addressOf(threads: readonly string[]): string {
  return `#/${threads.join(",")}`;
}

export function show(thread: string): void {
  const shown = shownThreads.value;
  if (shown.includes(thread)) go(shown, thread);
  else go(shown.length > 0 ? shown.map((other) => (other === focusedThread.value ? thread : other)) : [thread], thread);
}

export function showBeside(thread: string): void {
  go([...new Set([...shownThreads.value, thread])].slice(-MAX_PANES), thread);
}

export function hide(thread: string): void {
  go(shownThreads.value.filter((other) => other !== thread));
}

export function showNewThread(): void {
  go([]);
}

function go(threads: string[], focus?: string): void {
  if (location.hash !== addressOf(threads)) history.pushState(null, "", addressOf(threads));
  adopt(threads, focus);
}

function adopt(threads: string[], focus = focusedThread.value): void {
  focusedThread.value = focus && threads.includes(focus) ? focus : threads[0];
  shownThreads.value = threads;
  isListOpen.value = false;
}

function inAddress(): string[] {
  const ids = location.hash.startsWith("#/") ? location.hash.match(/[\da-f-]{36}/g) : null;
  return [...new Set(ids)].slice(0, MAX_PANES);
}
