// The keys that work anywhere outside a text field, and the dialog that lists them.

import { signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { focusedConversation } from "../state/conversations.js";
import { focusedThread, isListOpen, show, showNewThread, shownThreads } from "../state/route.js";
import { threads } from "../state/threads.js";
import { attempt } from "../state/toasts.js";
import { Dialog } from "./controls.js";

export const showsShortcuts = signal(false);

/** No single key approves anything: one that was meant for the message box must do no harm. */
const SHORTCUTS: Record<string, [description: string, act: () => void]> = {
  n: ["New thread", showNewThread],
  "/": ["Search threads", focusSearch],
  j: ["Next thread", () => showNeighbour(1)],
  k: ["Previous thread", () => showNeighbour(-1)],
  w: ["Next pane", focusNextPane],
  i: ["Write a message", () => focusInPane(".composer textarea")],
  a: ["Go to the open question", () => focusInPane(".prompt")],
  t: ["Go to the timeline", () => focusInPane(".timeline")],
  d: ["Show or hide the changes", toggleChanges],
  "?": ["These keys", () => (showsShortcuts.value = true)],
};

const WHILE_TYPING = [
  ["Enter", "Send, or steer the running turn"],
  ["Shift Enter", "New line"],
  ["Esc", "Leave the text field"],
  ["Ctrl K", "Search threads"],
  ["Ctrl .", "Stop the turn"],
];

export function Shortcuts() {
  useEffect(() => {
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, []);
  if (!showsShortcuts.value) return null;
  const rows = [...WHILE_TYPING, ...Object.entries(SHORTCUTS).map(([key, [description]]) => [key, description])];
  return (
    <Dialog title="Keys" onClose={() => (showsShortcuts.value = false)}>
      <dl class="keys">
        {rows.map(([key, description]) => (
          <div key={key}>
            <dt>{description}</dt>
            <dd>
              <kbd>{key}</kbd>
            </dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}

function press(event: KeyboardEvent): void {
  const target = event.target as HTMLElement;
  if (event.altKey || event.isComposing || target.closest("dialog")) return;
  const field = target.closest<HTMLElement>("input, textarea, select");
  let act: (() => void) | undefined;
  if (event.ctrlKey || event.metaKey) act = { k: focusSearch, ".": interrupt }[event.key];
  else if (field) act = event.key === "Escape" ? () => field.blur() : undefined;
  else act = SHORTCUTS[event.key]?.[1];
  if (!act) return;
  event.preventDefault();
  act();
}

function focusSearch(): void {
  isListOpen.value = true;
  // On a narrow screen the list has to appear first.
  requestAnimationFrame(() => document.querySelector<HTMLInputElement>(".search input")?.select());
}

function focusInPane(selector: string): void {
  document.querySelector<HTMLElement>(`.pane[data-focused="true"] ${selector}`)?.focus();
}

function showNeighbour(step: number): void {
  const list = threads.value ?? [];
  const next = list[list.findIndex(({ id }) => id === focusedThread.value) + step];
  if (next) show(next.id);
}

function focusNextPane(): void {
  const shown = shownThreads.value;
  focusedThread.value = shown[shown.indexOf(focusedThread.value ?? "") + 1] ?? shown[0];
}

function toggleChanges(): void {
  const showsChanges = focusedConversation()?.showsChanges;
  if (showsChanges) showsChanges.value = !showsChanges.value;
}

function interrupt(): void {
  const conversation = focusedConversation();
  if (conversation) void attempt(conversation.interrupt());
}
