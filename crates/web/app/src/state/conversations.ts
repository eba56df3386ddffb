// Keeps a conversation for each thread on the screen.

import type { protocol } from "@latigo/sdk";
import { signal } from "@preact/signals";
import { Conversation } from "./conversation.js";
import { focusedThread, show, shownThreads } from "./route.js";
import { request } from "./session.js";
import { overridesOf, type Settings } from "./settings.js";

export const conversations = signal<readonly Conversation[]>([]);
const closings = new Map<protocol.ThreadId, Promise<void>>();

export function keepConversationsOpen(): void {
  shownThreads.subscribe((ids) => {
    for (const open of conversations.value) if (!ids.includes(open.id)) closings.set(open.id, open.close());
    conversations.value = ids.map((id) => conversationOn(id) ?? new Conversation(id, closings.get(id)));
  });
}

export function focusedConversation(): Conversation | undefined {
  return conversationOn(focusedThread.value);
}

export function hearAboutConversations(notification: protocol.ServerNotification): void {
  if ("threadId" in notification.params) conversationOn(notification.params.threadId)?.hear(notification);
}

/** What `chosen` leaves out is up to the server's config. */
export async function startThread(chosen: Partial<Settings>, input: protocol.UserInput[]): Promise<void> {
  const { thread } = await request("thread/start", { cwd: chosen.cwd });
  await request("thread/settings/update", { threadId: thread.id, ...overridesOf(chosen) });
  show(thread.id);
  const conversation = conversationOn(thread.id);
  if (!conversation) return;
  conversation.wasJustStarted = true;
  await conversation.send(input);
}

function conversationOn(thread: protocol.ThreadId | null | undefined): Conversation | undefined {
  return conversations.value.find(({ id }) => id === thread);
}
