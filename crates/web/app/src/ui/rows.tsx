// How each kind of row looks.

import type { protocol } from "@latigo/sdk";
import { Brain, CircleAlert, GitFork, TriangleAlert } from "lucide-preact";
import type { Conversation } from "../state/conversation.js";
import { show } from "../state/route.js";
import type { ItemRow, Row } from "../state/timeline.js";
import { attempt } from "../state/toasts.js";
import { duration } from "../text/format.js";
import { CopyButton, IconButton } from "./controls.js";
import { Fold } from "./Fold.js";
import { Markdown } from "./Markdown.js";
import { Work } from "./work.js";

export function RowView({ row, conversation }: { row: Row; conversation: Conversation }) {
  switch (row.kind) {
    case "item":
      return <Item row={row} cwd={conversation.thread.value?.cwd ?? ""} />;
    case "turnEnd":
      return <TurnEnd turn={row.turn} conversation={conversation} />;
    case "notice":
      return (
        <p class="notice">
          <TriangleAlert /> {row.text}
        </p>
      );
  }
}

function Item({ row, cwd }: { row: ItemRow; cwd: string }) {
  const item = row.item.value;
  switch (item.type) {
    case "userMessage":
      return <div class="user-message">{item.content.map(inputPart)}</div>;
    case "agentMessage":
      return <Markdown class="agent-message" text={item.text} />;
    case "plan":
      return <Markdown class="document" text={item.text} />;
    case "exitedReviewMode":
      return <Markdown class="document" text={item.review} />;
    case "reasoning": {
      const text = (item.summary.some(Boolean) ? item.summary : item.content).join("\n\n");
      const heading = [...text.matchAll(/^\*\*(.+)\*\*$/gm)].at(-1)?.[1];
      return (
        <Fold row={row} icon={Brain} verb={row.isOpen.value ? "Thinking" : "Thought"} subject={heading}>
          {text && <Markdown class="thought" text={text} />}
        </Fold>
      );
    }
    default:
      return <Work row={row} item={item} cwd={cwd} />;
  }
}

function inputPart(part: protocol.ReportedUserInput) {
  if (part.type === "text") return <p>{part.text}</p>;
  if (part.type !== "image") return <code>{part.path}</code>;
  // Fetching an image would tell its host that the thread is being read.
  return part.url.startsWith("data:") ? <img src={part.url} alt="Attached" /> : <code>{part.url}</code>;
}

function TurnEnd({ turn, conversation }: { turn: protocol.Turn; conversation: Conversation }) {
  const time = turn.durationMs === null ? "" : ` after ${duration(turn.durationMs)}`;
  const outcome = { completed: "Done", interrupted: "Stopped", failed: "Failed", inProgress: "Running" }[turn.status];
  const answer = turn.items.findLast((item) => item.type === "agentMessage")?.text;
  return (
    <>
      {turn.error && (
        <p class="notice failure" role="alert">
          <CircleAlert /> {[turn.error.message, turn.error.additionalDetails].filter(Boolean).join("\n")}
        </p>
      )}
      <div class="turn-end">
        {outcome}
        {time}
        {answer && <CopyButton text={answer} />}
        <IconButton
          icon={GitFork}
          label="Fork from here"
          onClick={() => attempt(conversation.fork(turn.id).then(show))}
        />
      </div>
    </>
  );
}
