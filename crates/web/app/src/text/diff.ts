// A file's change as numbered lines.

import type { protocol } from "@latigo/sdk";

export interface DiffLine {
  kind: "added" | "removed" | "same" | "gap";
  text: string;
  before?: number;
  after?: number;
}

const HUNK_HEADER = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;

export function linesOf({ kind, diff }: protocol.FileUpdateChange): DiffLine[] {
  const texts = diff ? diff.replace(/\r?\n$/, "").split(/\r?\n/) : [];
  if (kind.type === "add") return texts.map((text, index) => ({ kind: "added", text, after: index + 1 }));
  if (kind.type === "delete") return texts.map((text, index) => ({ kind: "removed", text, before: index + 1 }));
  const lines: DiffLine[] = [];
  let [before, after] = [1, 1];
  for (const line of texts) {
    const [hunk, text] = [line.match(HUNK_HEADER), line.slice(1)];
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    if (hunk && lines.length > 0) lines.push({ kind: "gap", text: "" });
    else if (line.startsWith("+")) lines.push({ kind: "added", text, after: after++ });
    else if (line.startsWith("-")) lines.push({ kind: "removed", text, before: before++ });
    else if (line.startsWith(" ")) lines.push({ kind: "same", text, before: before++, after: after++ });
  }
  return lines;
}

export function tally(changes: readonly protocol.FileUpdateChange[]): { added: number; removed: number } {
  const lines = changes.flatMap(linesOf);
  const count = (kind: DiffLine["kind"]) => lines.filter((line) => line.kind === kind).length;
  return { added: count("added"), removed: count("removed") };
}
