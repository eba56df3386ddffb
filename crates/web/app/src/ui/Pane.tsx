// One thread: its timeline, what it waits for, and the box to write in.

import { useSignal } from "@preact/signals";
import { Archive, ArchiveRestore, FileDiff, GitFork, Menu, X } from "lucide-preact";
import type { Conversation } from "../state/conversation.js";
import { draftOf } from "../state/drafts.js";
import { questionsOf } from "../state/questions.js";
import { focusedThread, hide, isListOpen, show, shownThreads } from "../state/route.js";
import { request } from "../state/session.js";
import { titleOf } from "../state/threads.js";
import { attempt } from "../state/toasts.js";
import { Changes } from "./Changes.js";
import { Composer } from "./Composer.js";
import { IconButton } from "./controls.js";
import { Pickers } from "./Pickers.js";
import { Prompt } from "./Prompt.js";
import { Plan, Progress, Usage } from "./status.js";
import { Timeline } from "./Timeline.js";

type Props = { conversation: Conversation };

export function Pane({ conversation }: Props) {
  const { id, failure, showsChanges, thread } = conversation;
  const focus = () => (focusedThread.value = id);
  return (
    <section
      class="pane"
      aria-label="Thread"
      data-focused={focusedThread.value === id}
      onFocusIn={focus}
      onPointerDown={focus}
    >
      <Header conversation={conversation} />
      {failure.value ? (
        <div class="gate">
          <p role="alert">{failure.value}</p>
          <button type="button" class="button" onClick={() => conversation.reload()}>
            Try again
          </button>
        </div>
      ) : (
        <div class="pane-body">
          <div class="talk">
            {thread.value ? <Timeline conversation={conversation} /> : <div class="timeline-frame" />}
            <Dock conversation={conversation} />
          </div>
          {showsChanges.value && <Changes conversation={conversation} />}
        </div>
      )}
    </section>
  );
}

function Header({ conversation }: Props) {
  const { id: threadId, isArchived, showsChanges, thread } = conversation;
  const parent = thread.value?.parentThreadId;
  const archive = async () => (await attempt(request("thread/archive", { threadId }))) && hide(threadId);
  return (
    <header>
      <IconButton icon={Menu} label="Threads" class="narrow-only" onClick={() => (isListOpen.value = true)} />
      <Title conversation={conversation} />
      {parent && (
        <button type="button" class="button small" onClick={() => show(parent)}>
          Parent thread
        </button>
      )}
      <Usage conversation={conversation} />
      <IconButton
        icon={FileDiff}
        label="Changes"
        isPressed={showsChanges.value}
        onClick={() => (showsChanges.value = !showsChanges.value)}
      />
      <IconButton icon={GitFork} label="Fork" onClick={() => attempt(conversation.fork().then(show))} />
      {!isArchived.value && <IconButton icon={Archive} label="Archive" onClick={archive} />}
      {shownThreads.value.length > 1 && <IconButton icon={X} label="Close the pane" onClick={() => hide(threadId)} />}
    </header>
  );
}

function Title({ conversation: { id: threadId, thread } }: Props) {
  const isEditing = useSignal(false);
  if (!thread.value) return <h1 class="thread-title">…</h1>;
  const title = titleOf(thread.value);
  const finish = (input: HTMLInputElement): void => {
    const name = input.value.trim();
    if (isEditing.value && name && name !== title) void attempt(request("thread/name/set", { threadId, name }));
    isEditing.value = false;
  };
  return (
    <h1 class="thread-title">
      {isEditing.value ? (
        <input
          aria-label="Name"
          defaultValue={title}
          ref={selectText}
          onBlur={(event) => finish(event.currentTarget)}
          onKeyDown={(event) => {
            if (event.key === "Escape") isEditing.value = false;
            if (event.key === "Enter") finish(event.currentTarget);
          }}
        />
      ) : (
        <button type="button" title="Rename" onClick={() => (isEditing.value = true)}>
          {title}
        </button>
      )}
    </h1>
  );
}

function selectText(input: HTMLInputElement | null): void {
  // It is not in the document yet.
  queueMicrotask(() => input?.select());
}

/** All that stays in sight below the timeline. */
function Dock({ conversation }: Props) {
  const { id: threadId, isArchived, obstacle, runningTurn, settings } = conversation;
  if (isArchived.value) {
    return (
      <div class="dock column read-only">
        This thread is archived.
        <button type="button" class="button" onClick={() => attempt(request("thread/unarchive", { threadId }))}>
          <ArchiveRestore /> Restore
        </button>
      </div>
    );
  }
  if (obstacle.value) {
    return (
      <div class="dock column read-only">
        <p role="alert">{obstacle.value}</p>
        <button type="button" class="button" onClick={() => conversation.reload()}>
          Try again
        </button>
      </div>
    );
  }
  const [question, ...later] = questionsOf(threadId);
  return (
    <div class="dock column">
      {!question && <Progress conversation={conversation} />}
      <Plan steps={conversation.plan.value} />
      {question && <Prompt key={question.key} question={question} waiting={later.length} conversation={conversation} />}
      <Composer
        draft={draftOf(threadId)}
        placeholder={runningTurn.value ? "Steer the agent" : "Send a message"}
        takesFocus={conversation.wasJustStarted}
        onSend={(input) => conversation.send(input)}
        onStop={runningTurn.value && (() => attempt(conversation.interrupt()))}
      >
        {settings.value && (
          <Pickers settings={settings.value} onChange={(changes) => attempt(conversation.change(changes))} />
        )}
      </Composer>
    </div>
  );
}
