// The items that are work rather than talk: commands, edits, and calls of other tools.

import type { protocol } from "@latigo/sdk";
import { useSignal } from "@preact/signals";
import {
  Bot,
  FileText,
  FoldVertical,
  Globe,
  Image,
  PencilLine,
  Plug,
  ScanEye,
  Search,
  Terminal,
  Webhook,
} from "lucide-preact";
import { useEffect } from "preact/hooks";
import { showBeside } from "../state/route.js";
import { request } from "../state/session.js";
import type { ItemRow } from "../state/timeline.js";
import { attempt } from "../state/toasts.js";
import { tally } from "../text/diff.js";
import { counted, duration, relativeTo } from "../text/format.js";
import { plainOutput, scriptOf } from "../text/shell.js";
import { Diff, FileDiffs, Tally } from "./Diff.js";
import { Fold } from "./Fold.js";

/** A change of more lines than this starts folded. */
const SMALL_CHANGE = 24;
const SUB_AGENT_VERBS = {
  spawnAgent: "Started a sub-agent",
  sendInput: "Told a sub-agent",
  wait: "Waited for sub-agents",
  closeAgent: "Closed a sub-agent",
};

type Props<Item> = { row: ItemRow; item: Item; cwd: string };
type ItemOf<Type> = Extract<protocol.ThreadItem, { type: Type }>;

export function Work({ row, item, cwd }: Props<protocol.ThreadItem>) {
  switch (item.type) {
    case "commandExecution":
      return <Command row={row} item={item} cwd={cwd} />;
    case "fileChange":
      return <Edit row={row} item={item} cwd={cwd} />;
    case "mcpToolCall":
    case "dynamicToolCall":
      return <ToolCall row={row} item={item} cwd={cwd} />;
    case "collabAgentToolCall":
      return <SubAgents row={row} item={item} cwd={cwd} />;
    case "imageView":
      return (
        <Fold row={row} icon={Image} verb="Looked at" subject={<code>{relativeTo(cwd, item.path)}</code>}>
          <ImageFile path={item.path} />
        </Fold>
      );
    case "webSearch":
      return <Fold row={row} icon={Globe} verb="Searched the web" subject={item.query} />;
    case "contextCompaction":
      return <Fold row={row} icon={FoldVertical} verb="Summarised the conversation to make room" />;
    case "enteredReviewMode":
      return <Fold row={row} icon={ScanEye} verb="Reviewing" subject={item.review} />;
    case "hookPrompt":
      return (
        <Fold row={row} icon={Webhook} verb="A hook sent the agent back to work">
          <Output text={item.fragments.map(({ text }) => text).join("\n")} />
        </Fold>
      );
    default:
      return <Fold row={row} icon={Plug} verb={item.type} />;
  }
}

/** The server streams this much of a command's output, less at most one character that the limit cuts in two. */
const STREAMED_BYTES = (512 << 10) - 3;
const HELD_BACK = "\n… the output is too long to follow; its end is shown when the command ends";

function Command({ row, item, cwd }: Props<protocol.CommandExecution>) {
  const { status, exitCode, durationMs, aggregatedOutput, commandActions: actions } = item;
  const script = scriptOf(item.command);
  const heldBack = row.outputBytes.value >= STREAMED_BYTES ? HELD_BACK : "";
  const reads = actions.flatMap((action) => (action.type === "read" ? relativeTo(cwd, action.path) : []));
  const isRead = status === "completed" && reads.length > 0 && reads.length === actions.length;
  const isSearch = actions.length > 0 && actions.every(({ type }) => type === "search" || type === "listFiles");
  const verb = { inProgress: "Run", declined: "Did not run", failed: "Ran", completed: isRead ? "Read" : "Ran" }[
    status
  ];
  const note = (
    <>
      <Outcome status={status} exitCode={exitCode} />
      {(durationMs ?? 0) >= 1000 && <span class="note">{duration(durationMs ?? 0)}</span>}
    </>
  );
  return (
    <Fold
      row={row}
      icon={isRead ? FileText : isSearch ? Search : Terminal}
      verb={verb}
      subject={<code>{isRead ? reads.join(", ") : script}</code>}
      note={note}
      startsUnfolded={status === "inProgress" && Boolean(aggregatedOutput)}
    >
      <div class="card">
        <pre class="script">{script}</pre>
        {aggregatedOutput && <Output text={aggregatedOutput + heldBack} />}
      </div>
    </Fold>
  );
}

function Edit({ row, item: { changes, status }, cwd }: Props<ItemOf<"fileChange">>) {
  const [only, lines] = [changes.length === 1 ? changes[0] : undefined, tally(changes)];
  const done = { add: "Created", delete: "Deleted", update: "Edited" }[only?.kind.type ?? "update"];
  const isPlain = only && !(only.kind.type === "update" && only.kind.move_path);
  return (
    <Fold
      row={row}
      icon={PencilLine}
      verb={{ inProgress: "Edit", declined: "Did not edit", failed: "Could not edit", completed: done }[status]}
      subject={only ? <code>{relativeTo(cwd, only.path)}</code> : counted(changes.length, "file")}
      note={status === "completed" ? <Tally {...lines} /> : <Outcome status={status} />}
      startsUnfolded={status === "completed" && lines.added + lines.removed <= SMALL_CHANGE}
    >
      {isPlain ? (
        <div class="card">
          <Diff change={only} />
        </div>
      ) : (
        <FileDiffs changes={changes} cwd={cwd} />
      )}
    </Fold>
  );
}

function ToolCall({ row, item }: Props<ItemOf<"mcpToolCall" | "dynamicToolCall">>) {
  const isMcp = item.type === "mcpToolCall";
  const blocks = ((isMcp ? item.result?.content : item.contentItems) ?? []) as { type?: string; text?: unknown }[];
  const texts = blocks.map(({ type, text }) => (typeof text === "string" ? text : `[${type}]`));
  const output = (isMcp && item.error?.message) || texts.join("\n");
  const name = [isMcp ? item.server : item.namespace, item.tool].filter(Boolean).join(".");
  return (
    <Fold row={row} icon={Plug} verb="Called" subject={<code>{name}</code>} note={<Outcome status={item.status} />}>
      <div class="card">
        <pre class="arguments">{JSON.stringify(item.arguments, null, 2)}</pre>
        {output && <Output text={output} />}
      </div>
    </Fold>
  );
}

function SubAgents({ row, item }: Props<protocol.CollabAgentToolCall>) {
  return (
    <Fold
      row={row}
      icon={Bot}
      verb={SUB_AGENT_VERBS[item.tool]}
      subject={item.prompt}
      note={<Outcome status={item.status} />}
    >
      <div class="card">
        {item.prompt && <pre class="arguments">{item.prompt}</pre>}
        {item.receiverThreadIds.map((thread) => (
          <div class="sub-agent" key={thread}>
            <span>{item.agentsStates[thread]?.message ?? item.agentsStates[thread]?.status}</span>
            <button type="button" class="button small" onClick={() => showBeside(thread)}>
              Watch
            </button>
          </div>
        ))}
      </div>
    </Fold>
  );
}

function Outcome({ status, exitCode }: { status: protocol.ItemStatus; exitCode?: number | null }) {
  if (status === "declined") return <span class="badge">declined</span>;
  return status === "failed" ? <span class="badge failure">{exitCode ? `exit ${exitCode}` : "failed"}</span> : null;
}

/** It scrolls from its end, where the news is. */
function Output({ text }: { text: string }) {
  return (
    <div class="output">
      <pre>{plainOutput(text)}</pre>
    </div>
  );
}

function ImageFile({ path }: { path: string }) {
  const url = useSignal("");
  useEffect(() => {
    // Browsers go by an image's bytes, whatever kind it is said to be.
    const read = request("fs/readFile", { path });
    void attempt(read.then(({ dataBase64 }) => (url.value = `data:image/png;base64,${dataBase64}`)));
  }, [path, url]);
  return url.value ? <img src={url.value} alt={path} /> : null;
}
