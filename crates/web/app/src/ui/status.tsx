// How a thread is getting on: whether it works, its plan, and the tokens that it has used.

import type { protocol } from "@latigo/sdk";
import { useSignal } from "@preact/signals";
import { ChevronRight, Circle, CircleCheck, CircleDot, CornerDownRight } from "lucide-preact";
import { useEffect } from "preact/hooks";
import type { Conversation } from "../state/conversation.js";
import { request } from "../state/session.js";
import { attempt } from "../state/toasts.js";
import { compact, duration } from "../text/format.js";
import { Dialog } from "./controls.js";

const STEP_ICONS = { pending: Circle, inProgress: CircleDot, completed: CircleCheck };

export function Progress({ conversation: { runningTurn, retry, unread } }: { conversation: Conversation }) {
  const turn = runningTurn.value;
  if (!turn) return null;
  return (
    <div class="progress">
      {unread.value.map(({ id, input: [first] }) => (
        <p key={id} class="queued" title="The agent reads this at its next step">
          <CornerDownRight /> <span>{first?.type === "text" ? first.text : "An image"}</span>
        </p>
      ))}
      <p>
        <span class="activity working" role="status">
          {retry.value ? `Trying again: ${retry.value}` : "Working"}
        </span>
        {turn.startedAt && <Elapsed since={turn.startedAt} />}
      </p>
    </div>
  );
}

function Elapsed({ since }: { since: number }) {
  const now = useSignal(Date.now());
  useEffect(() => {
    const timer = setInterval(() => (now.value = Date.now()), 1000);
    return () => clearInterval(timer);
  }, [now]);
  return <time>{duration(Math.max(0, now.value - since * 1000))}</time>;
}

export function Plan({ steps }: { steps: readonly protocol.PlanStep[] }) {
  if (steps.length === 0) return null;
  const done = steps.filter(({ status }) => status === "completed").length;
  return (
    <details class="plan" aria-label="Plan">
      <summary>
        <strong>Plan</strong>
        <span class="pips">
          {steps.map(({ step, status }) => (
            <i key={step} class={status} />
          ))}
        </span>
        <span class="current">{steps.find(({ status }) => status !== "completed")?.step ?? "All done"}</span>
        {done} of {steps.length}
        <ChevronRight class="chevron" />
      </summary>
      <ol>
        {steps.map(({ step, status }) => {
          const Icon = STEP_ICONS[status];
          return (
            <li key={step} class={status}>
              <Icon /> {step}
            </li>
          );
        })}
      </ol>
    </details>
  );
}

export function Usage({ conversation: { id: threadId, usage, runningTurn } }: { conversation: Conversation }) {
  const isOpen = useSignal(false);
  if (!usage.value) return null;
  const { total, last, modelContextWindow: window } = usage.value;
  const percent = window ? Math.min(100, Math.ceil((100 * last.totalTokens) / window)) : undefined;
  const rows = {
    "In the context now": `${last.totalTokens.toLocaleString()}${window ? ` of ${window.toLocaleString()}` : ""}`,
    "Read in all": total.inputTokens.toLocaleString(),
    "Of that, from the cache": total.cachedInputTokens.toLocaleString(),
    "Written in all": total.outputTokens.toLocaleString(),
    "Of that, reasoning": total.reasoningOutputTokens.toLocaleString(),
  };
  const summarise = (): void => {
    isOpen.value = false;
    void attempt(request("thread/compact/start", { threadId }));
  };
  return (
    <>
      <button type="button" class="usage" title="Context and tokens" onClick={() => (isOpen.value = true)}>
        {percent !== undefined && <i class="ring" style={{ "--part": `${percent}%` }} />}
        {percent === undefined ? `${compact(total.totalTokens)} tokens` : `${percent}%`}
      </button>
      {isOpen.value && (
        <Dialog title="Tokens" onClose={() => (isOpen.value = false)}>
          <dl class="keys">
            {Object.entries(rows).map(([name, count]) => (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{count}</dd>
              </div>
            ))}
          </dl>
          <footer>
            <button type="button" class="button" disabled={runningTurn.value !== undefined} onClick={summarise}>
              Summarise to make room
            </button>
          </footer>
        </Dialog>
      )}
    </>
  );
}
