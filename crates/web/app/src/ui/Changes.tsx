// The pane with what the agent has changed, by file.

import { useSignal } from "@preact/signals";
import { X } from "lucide-preact";
import { useMemo } from "preact/hooks";
import type { Conversation } from "../state/conversation.js";
import { filesOf, tally } from "../text/diff.js";
import { counted } from "../text/format.js";
import { IconButton } from "./controls.js";
import { FileDiffs, Tally } from "./Diff.js";
import { UndoButtons } from "./Undo.js";

export function Changes({ conversation }: { conversation: Conversation }) {
  const { timeline, thread, showsChanges, turnDiff, isUndone } = conversation;
  const isOfLastTurn = useSignal(turnDiff.value !== undefined);
  const rows = timeline.value.rows.value.filter((row) => row.kind === "item");
  const inScope = isOfLastTurn.value ? rows.filter(({ turnId }) => turnId === rows.at(-1)?.turnId) : rows;
  const patches = inScope.flatMap((row) => {
    // An item that completes is a new list of rows, so there is no need to hear of each item's every delta.
    const item = row.item.peek();
    return item.type === "fileChange" && item.status === "completed" ? item.changes : [];
  });
  const diff = isOfLastTurn.value ? turnDiff.value : undefined;
  const changes = useMemo(() => (diff === undefined ? undefined : filesOf(diff)), [diff]) ?? patches;
  const scope = (label: string, isLast: boolean) => (
    <button type="button" aria-pressed={isOfLastTurn.value === isLast} onClick={() => (isOfLastTurn.value = isLast)}>
      {label}
    </button>
  );
  return (
    <aside class="changes" aria-label="Changes">
      <header>
        <h2>{counted(new Set(changes.map(({ path }) => path)).size, "file")}</h2>
        <Tally {...tally(changes)} />
        {isUndone.value && <span class="badge">undone</span>}
        <div class="segments">
          {scope("All patches", false)}
          {scope("Last turn", true)}
        </div>
        <UndoButtons conversation={conversation} />
        <IconButton icon={X} label="Close the changes" onClick={() => (showsChanges.value = false)} />
      </header>
      {changes.length > 0 ? (
        <FileDiffs changes={changes} cwd={thread.value?.cwd ?? ""} />
      ) : (
        <p class="empty">
          {diff === undefined
            ? "No patch has been applied. What commands change is shown only for a turn that runs while this page is open."
            : "Nothing has changed."}
        </p>
      )}
    </aside>
  );
}
