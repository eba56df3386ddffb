// The card on which the agent asks for an approval or an answer.

import type { protocol } from "@latigo/sdk";
import { useSignal } from "@preact/signals";
import { MessageCircleQuestion, ShieldAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { Conversation } from "../state/conversation.js";
import type { Asked, Question } from "../state/questions.js";
import { showBeside } from "../state/route.js";
import { highlighted } from "../text/highlight.js";
import { revealed, scriptOf } from "../text/shell.js";
import { FileDiffs } from "./Diff.js";
import { ElicitationForm, Questionnaire } from "./forms.js";

/** A click that was aimed at the card before this one may still be on its way. */
const ARMED_AFTER_MS = 500;

type Choice = [label: ComponentChildren, choose: () => void];

interface Content {
  title: string;
  reason?: string | null;
  body: ComponentChildren;
  /** An approval has these. The first is the plain yes. */
  choices?: Choice[];
}

interface Props {
  question: Question;
  /** How many more are behind this one. */
  waiting: number;
  conversation: Conversation;
}

export function Prompt({ question, waiting, conversation }: Props) {
  const { title, reason, body, choices } = contentOf(question, conversation);
  const asker = question.params.threadId;
  const [isArmed, overflows, asked] = [useSignal(false), useSignal(false), useRef<HTMLDivElement>(null)];
  useEffect(() => {
    const timer = setTimeout(() => (isArmed.value = true), ARMED_AFTER_MS);
    return () => clearTimeout(timer);
  }, [isArmed]);
  useLayoutEffect(() => {
    overflows.value = asked.current !== null && asked.current.scrollHeight > asked.current.clientHeight + 1;
  });
  return (
    <section class="prompt" aria-label={title} aria-live="polite" tabIndex={-1}>
      <h2>
        {choices ? <ShieldAlert /> : <MessageCircleQuestion />} {title}
        {asker !== conversation.id && (
          <button type="button" class="badge" onClick={() => showBeside(asker)}>
            from a sub-agent
          </button>
        )}
        {waiting > 0 && <span class="badge">{waiting} more</span>}
      </h2>
      <div class="asked" ref={asked}>
        {reason && <p>{revealed(reason)}</p>}
        {body}
      </div>
      {overflows.value && <strong>There is more: scroll to read all of it.</strong>}
      {choices && (
        <footer>
          {choices.map(([label, choose], index) => (
            <button
              type="button"
              key={index}
              class={index === 0 ? "button primary" : "button"}
              aria-disabled={!isArmed.value}
              onClick={() => isArmed.value && choose()}
            >
              {label}
            </button>
          ))}
        </footer>
      )}
    </section>
  );
}

function contentOf(question: Question, conversation: Conversation): Content {
  const cwd = conversation.settings.value?.cwd ?? "";
  switch (question.kind) {
    case "onCommandApproval":
      return command(question, cwd);
    case "onFileChangeApproval": {
      // One that started before the page was loaded came with the thread, and not as an event.
      const { turnId, itemId, reason } = question.params;
      const item = question.item ?? conversation.timeline.value.item(turnId, itemId);
      const body =
        item?.type === "fileChange" ? (
          <FileDiffs changes={item.changes} cwd={cwd} />
        ) : (
          <p>Open the sub-agent to see them.</p>
        );
      const choices = decisions(["accept", "acceptForSession", "decline"], question.answer);
      return { title: "Make these changes?", reason, body, choices };
    }
    case "onPermissionsApproval":
      return permissions(question);
    case "onQuestions":
      return { title: "The agent asks", body: <Questionnaire question={question} /> };
    case "onElicitation":
      return elicitation(question);
  }
}

function command({ params, answer }: Asked<"onCommandApproval">, cwd: string): Content {
  const offered = params.availableDecisions.filter((decision) => decision !== "cancel");
  if (params.networkApprovalContext) {
    const title = `Let it ${revealed(params.command)}?`;
    return { title, reason: params.reason, body: null, choices: decisions(offered, answer) };
  }
  const body = (
    <>
      <pre class="card script">{highlighted(scriptOf(params.command), "bash")}</pre>
      {params.cwd !== cwd && (
        <p>
          It runs in <code>{revealed(params.cwd)}</code>.
        </p>
      )}
    </>
  );
  return { title: "Run this command?", reason: params.reason, body, choices: decisions(offered, answer) };
}

function decisions(offered: protocol.Decision[], answer: (decision: protocol.Decision) => void): Choice[] {
  const labelOf = (decision: protocol.Decision): ComponentChildren => {
    if (typeof decision === "string") {
      return { accept: "Allow once", acceptForSession: "Allow in this thread", decline: "No", cancel: "Stop" }[
        decision
      ];
    }
    if (!("acceptWithExecpolicyAmendment" in decision)) return undefined;
    const prefix = decision.acceptWithExecpolicyAmendment.execpolicy_amendment.join(" ");
    return ["Always allow ", <code key="prefix">{revealed(prefix)}</code>];
  };
  // Yes and no stay side by side, however long the wider grants are.
  const isPlain = (decision: protocol.Decision) => Number(decision === "accept" || decision === "decline");
  return offered
    .filter(labelOf)
    .sort((a, b) => isPlain(b) - isPlain(a))
    .map((decision) => [labelOf(decision), () => answer(decision)]);
}

function permissions({ params: { permissions, reason }, answer }: Asked<"onPermissionsApproval">): Content {
  const rights = [
    ...(permissions.network.enabled ? ["Use the network"] : []),
    ...permissions.fileSystem.read.map((path) => `Read ${path}`),
    ...permissions.fileSystem.write.map((path) => `Write ${path}`),
  ];
  return {
    title: "Let commands do more?",
    reason,
    body: <pre class="card arguments">{rights.map(revealed).join("\n")}</pre>,
    choices: [
      ["Allow in this turn", () => answer({ permissions })],
      ["No", () => answer({ permissions: {} })],
      ["Allow in this thread", () => answer({ permissions, scope: "session" })],
    ],
  };
}

function elicitation(question: Asked<"onElicitation">): Content {
  const { params, answer } = question;
  const meta = (params._meta ?? {}) as { codex_approval_kind?: string; tool_params?: unknown; persist?: string[] };
  if (meta.codex_approval_kind !== "mcp_tool_call") {
    const title = `The MCP server ${params.serverName} asks`;
    return { title, reason: params.message, body: <ElicitationForm question={question} /> };
  }
  const lasting = Object.entries({ session: "Allow in this thread", always: "Always allow" })
    .filter(([persist]) => meta.persist?.includes(persist))
    .map(([persist, label]): Choice => [label, () => answer({ action: "accept", _meta: { persist } })]);
  return {
    title: "Call this tool?",
    reason: params.message,
    body: <pre class="card arguments">{revealed(JSON.stringify(meta.tool_params ?? {}, null, 2))}</pre>,
    choices: [
      ["Allow once", () => answer({ action: "accept" })],
      ["No", () => answer({ action: "decline" })],
      ...lasting,
    ],
  };
}
