// Putting back what the last turn changed, after a look at what that would do.

import type { protocol } from "@latigo/sdk";
import { useSignal } from "@preact/signals";
import { Redo2, Undo2 } from "lucide-preact";
import type { Conversation } from "../state/conversation.js";
import { request } from "../state/session.js";
import { attempt } from "../state/toasts.js";
import { counted, relativeTo } from "../text/format.js";
import { revealed } from "../text/shell.js";
import { Dialog, IconButton } from "./controls.js";

const MAX_LISTED = 200;
const WORDS: Record<protocol.UndoOutcome, string> = {
  restored: "Restored",
  removed: "Removed",
  conflict: "Conflict",
  notCovered: "Not covered",
  failed: "Failed",
};

interface Report {
  title: string;
  result: protocol.UndoResponse;
  isPlan?: boolean;
}

export function UndoButtons({ conversation: { id: threadId, thread, isUndone } }: { conversation: Conversation }) {
  const report = useSignal<Report | undefined>(undefined);
  const show = (title: string, asked: Promise<protocol.UndoResponse>, isPlan = false) =>
    attempt(asked.then((result) => (report.value = { title, result, isPlan })));
  const dryRun = () => request("latigo/thread/undo", { threadId, dryRun: true });
  const plan = () => show("What an undo would do", dryRun(), true);
  const undo = async (conversation: boolean): Promise<void> => {
    // Another client may have run a turn meanwhile, and then the new plan is shown instead.
    const shown = JSON.stringify(report.value?.result);
    if (!(await plan()) || JSON.stringify(report.value?.result) !== shown) return;
    if (await show("Undone", request("latigo/thread/undo", { threadId, conversation }))) isUndone.value = true;
  };
  const redo = async (): Promise<void> => {
    if (await show("Redone", request("latigo/thread/redo", { threadId }))) isUndone.value = false;
  };
  // What is left alone comes first, since it matters most.
  const paths = [...(report.value?.result.paths ?? [])].sort((a, b) => Number(!a.reason) - Number(!b.reason));
  return (
    <>
      <IconButton icon={Undo2} label="Undo the last turn's changes" onClick={plan} />
      <IconButton icon={Redo2} label="Redo" onClick={redo} />
      {report.value && (
        <Dialog title={report.value.title} onClose={() => (report.value = undefined)}>
          <dl class="keys">
            {paths.slice(0, MAX_LISTED).map(({ path, outcome, reason }) => (
              <div key={path}>
                <dt>{revealed(relativeTo(thread.value?.cwd ?? "", path) + (reason ? `: ${reason}` : ""))}</dt>
                <dd>{WORDS[outcome]}</dd>
              </div>
            ))}
          </dl>
          {paths.length > MAX_LISTED && <p>And {paths.length - MAX_LISTED} more.</p>}
          {report.value.isPlan && (
            <footer>
              <button type="button" class="button" onClick={() => undo(true)}>
                Undo, and erase the last {counted(report.value.result.turnsToErase, "turn")} for good
              </button>
              <button type="button" class="button primary" onClick={() => undo(false)}>
                Undo
              </button>
            </footer>
          )}
        </Dialog>
      )}
    </>
  );
}
