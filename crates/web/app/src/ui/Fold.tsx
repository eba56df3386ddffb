// One line that says what the agent did, with the details folded behind it.

import { ChevronRight, LoaderCircle, type LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { ItemRow } from "../state/timeline.js";

interface Props {
  row: ItemRow;
  icon: LucideIcon;
  verb: string;
  subject?: ComponentChildren;
  /** Stands at the end of the line. */
  note?: ComponentChildren;
  /** Until the user chooses. */
  startsUnfolded?: boolean;
  children?: ComponentChildren;
}

export function Fold({ row, icon: Icon, verb, subject, note, startsUnfolded = false, children }: Props) {
  const isUnfolded = Boolean(children) && (row.isUnfolded.value ?? startsUnfolded);
  return (
    <div class="fold">
      <button
        type="button"
        aria-expanded={isUnfolded}
        disabled={!children}
        onClick={() => (row.isUnfolded.value = !isUnfolded)}
      >
        {row.isOpen.value ? <LoaderCircle class="spin" /> : <Icon />}
        <span class="verb">{verb}</span>
        <span class="subject">{subject}</span>
        {note}
        {children && <ChevronRight class="chevron" />}
      </button>
      {isUnfolded && <div class="unfolded">{children}</div>}
    </div>
  );
}
