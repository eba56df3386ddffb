// The pane with all that the agent's patches have changed, by file.

import { useSignal } from "@preact/signals";
import { X } from "lucide-preact";
import type { Conversation } from "../state/conversation.js";
import { tally } from "../text/diff.js";
import { counted } from "../text/format.js";
import { IconButton } from "./controls.js";
import { FileDiffs, Tally } from "./Diff.js";

export function Changes({ conversation: { timeline, thread, showsChanges } }: { conversation: Conversation }) {
  const isOfLastTurn = useSignal(false);
  const rows = timeline.value.rows.value.filter((row) => row.kind === "item");
  const inScope = isOfLastTurn.value ? rows.filter(({ turnId }) => turnId === rows.at(-1)?.turnId) : rows;
  const changes = inScope.flatMap((row) => {
    // An item that completes is a new list of rows, so there is no need to hear of each item's every delta.
    const item = row.item.peek();
    return item.type === "fileChange" && item.status === "completed" ? item.changes : [];
  });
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
        <div class="segments">
          {scope("Thread", false)}
          {scope("Last turn", true)}
        </div>
        <IconButton icon={X} label="Close the changes" onClick={() => (showsChanges.value = false)} />
      </header>
      {changes.length > 0 ? (
        <FileDiffs changes={changes} cwd={thread.value?.cwd ?? ""} />
      ) : (
        <p class="empty">No patch has been applied. What a command changes is not shown here.</p>
      )}
    </aside>
  );
}
