// Passing messages, mostly about something that the user asked for and the server refused.

import { signal } from "@preact/signals";
import { messageOf } from "../text/format.js";

const SHOWN_FOR_MS = 10_000;

export const toasts = signal<readonly string[]>([]);

export function toast(text: string): void {
  if (toasts.value.includes(text)) return;
  toasts.value = [...toasts.value, text];
  setTimeout(() => dismiss(text), SHOWN_FOR_MS);
}

export function dismiss(text: string): void {
  toasts.value = toasts.value.filter((other) => other !== text);
}

/** Whether `work` succeeded. If not, the user has been told why. */
export async function attempt(work: Promise<unknown>): Promise<boolean> {
  try {
    await work;
    return true;
  } catch (error) {
    toast(messageOf(error));
    return false;
  }
}
