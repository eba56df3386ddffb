// Changes to files, line by line.

import type { protocol } from "@latigo/sdk";
import { useSignal } from "@preact/signals";
import { ChevronRight } from "lucide-preact";
import { useMemo } from "preact/hooks";
import { type DiffLine, linesOf, tally } from "../text/diff.js";
import { relativeTo } from "../text/format.js";
import { highlighted } from "../text/highlight.js";
import { revealed } from "../text/shell.js";

const LINES_AT_ONCE = 300;
/** With more files than this, each starts folded. */
const FEW_FILES = 12;
const SIGNS = { added: "+", removed: "−", same: "", gap: "⋯" };

type Change = protocol.FileUpdateChange;

/** A card for each file, with its changes in the order that they were made. */
export function FileDiffs({ changes, cwd }: { changes: readonly Change[]; cwd: string }) {
  const paths = [...new Set(changes.map(({ path }) => path))];
  return (
    <div class="files">
      {paths.map((path) => (
        <File
          key={path}
          changes={changes.filter((change) => change.path === path)}
          name={relativeTo(cwd, path)}
          cwd={cwd}
          startsUnfolded={paths.length <= FEW_FILES}
        />
      ))}
    </div>
  );
}

function File({
  changes,
  name,
  cwd,
  startsUnfolded,
}: {
  changes: Change[];
  name: string;
  cwd: string;
  startsUnfolded: boolean;
}) {
  const isUnfolded = useSignal(startsUnfolded);
  const last = changes.at(-1)?.kind;
  const movedTo = last?.type === "update" && last.move_path ? ` → ${relativeTo(cwd, last.move_path)}` : "";
  const fate = last?.type === "delete" ? "deleted" : changes[0]?.kind.type === "add" && "new";
  return (
    <div class="card file">
      <button type="button" aria-expanded={isUnfolded.value} onClick={() => (isUnfolded.value = !isUnfolded.value)}>
        <ChevronRight class="chevron" />
        <code>{revealed(name + movedTo)}</code>
        {fate && <span class="badge">{fate}</span>}
        <Tally {...tally(changes)} />
      </button>
      {isUnfolded.value && changes.map((change, index) => <Diff key={index} change={change} />)}
    </div>
  );
}

export function Diff({ change }: { change: Change }) {
  const limit = useSignal(LINES_AT_ONCE);
  const lines = useMemo(() => linesOf(change), [change]);
  const count = limit.value;
  const shown = useMemo(() => {
    const language = change.path.split(/[./]/).at(-1) ?? "";
    return lines.slice(0, count).map((line) => lineView(line, language));
  }, [lines, count, change]);
  return (
    <div class="diff">
      {shown}
      {lines.length === 0 && <p class="empty">No lines to show: it is empty, binary or very large.</p>}
      {lines.length > count && (
        <button type="button" onClick={() => (limit.value *= 4)}>
          Show more of the other {lines.length - count} lines
        </button>
      )}
    </div>
  );
}

function lineView({ kind, text, before, after }: DiffLine, language: string) {
  return (
    <div class={`line ${kind}`}>
      <span class="number">{after ?? before}</span>
      <span class="sign">{SIGNS[kind]}</span>
      <code>{highlighted(revealed(text), language)}</code>
    </div>
  );
}

export function Tally({ added, removed }: { added: number; removed: number }) {
  return (
    <span class="tally">
      <ins>+{added}</ins> <del>−{removed}</del>
    </span>
  );
}
