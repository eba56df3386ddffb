// One thread that is on the screen: what is known of it, and what the user can do to it.

import { type protocol, RequestError } from "@latigo/sdk";
import { batch, computed, signal } from "@preact/signals";
import { messageOf } from "../text/format.js";
import { request } from "./session.js";
import { overridesOf, type Settings, settingsOf } from "./settings.js";
import { Timeline } from "./timeline.js";

/** Events are applied this often at most, however fast they come. */
const FRAME_MS = 16;

export class Conversation {
  /** Without its turns. Undefined until it has been read. */
  readonly thread = signal<protocol.Thread | undefined>(undefined);
  readonly failure = signal<string | undefined>(undefined);
  /** Why it can be read but not continued, such as that its folder is gone. */
  readonly obstacle = signal<string | undefined>(undefined);
  readonly isArchived = computed(() => this.obstacle.value?.includes("is archived") ?? false);
  readonly timeline = signal(new Timeline());
  readonly settings = signal<Settings | undefined>(undefined);
  readonly runningTurn = signal<protocol.Turn | undefined>(undefined);
  readonly plan = signal<readonly protocol.PlanStep[]>([]);
  /** All that the last turn has changed, if it ran while this page was open. */
  readonly turnDiff = signal<string | undefined>(undefined);
  /** Whether this page has undone something since then. */
  readonly isUndone = signal(false);
  readonly usage = signal<protocol.ThreadTokenUsage | undefined>(undefined);
  /** Why the model is being asked again. */
  readonly retry = signal<string | undefined>(undefined);
  /** Messages that have been sent, and that the agent has not read yet. */
  readonly unread = signal<readonly { id: string; input: protocol.UserInput[] }[]>([]);
  readonly showsChanges = signal(false);
  /** The user has just written its first message, and may want to go on typing. */
  wasJustStarted = false;

  #heard: protocol.ServerNotification[] = [];
  #isFollowing = false;
  /** The turn that was running when the thread was read. */
  #joinedTurn: protocol.TurnId | undefined;
  #lastStep: Promise<void>;

  /** It waits for `closing`, the end of an earlier conversation on the same thread. */
  constructor(
    readonly id: protocol.ThreadId,
    closing = Promise.resolve(),
  ) {
    this.#lastStep = closing;
    this.reload();
  }

  reload(): void {
    this.#inOrder(async () => {
      // Events follow on from a snapshot only if there was no subscription before it.
      await this.#unsubscribe();
      try {
        this.#adopt((await request("thread/resume", { threadId: this.id })).thread);
      } catch (error) {
        if (!(error instanceof RequestError)) throw error;
        this.#adopt((await request("thread/read", { threadId: this.id, includeTurns: true })).thread, error.message);
      }
    });
  }

  close(): Promise<void> {
    return this.#inOrder(() => this.#unsubscribe());
  }

  hear(notification: protocol.ServerNotification): void {
    if (!this.#isFollowing) return;
    if (this.#heard.push(notification) === 1) setTimeout(() => batch(() => this.#applyHeard()), FRAME_MS);
  }

  /** Starts a turn, or steers the one that is running. */
  async send(input: protocol.UserInput[]): Promise<void> {
    // The turn starts once its events are listened for, since some, such as warnings, are not stored.
    await this.#lastStep;
    const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
    this.unread.value = [...this.unread.value, { id, input }];
    try {
      await request("turn/start", { threadId: this.id, input, clientUserMessageId: id });
    } catch (error) {
      this.#markRead(id);
      throw error;
    }
  }

  async interrupt(): Promise<void> {
    const turnId = this.runningTurn.value?.id;
    if (turnId) await request("turn/interrupt", { threadId: this.id, turnId });
  }

  async change(changes: Partial<Settings>): Promise<void> {
    await request("thread/settings/update", { threadId: this.id, ...overridesOf(changes) });
  }

  /** Gives the id of a new thread with this one's history, up to the end of `lastTurnId` if that is given. */
  async fork(lastTurnId?: protocol.TurnId): Promise<protocol.ThreadId> {
    return (await request("thread/fork", { threadId: this.id, lastTurnId, excludeTurns: true })).thread.id;
  }

  #inOrder(step: () => Promise<void>): Promise<void> {
    this.#lastStep = this.#lastStep.then(step).catch((error: unknown) => {
      this.failure.value = messageOf(error);
    });
    return this.#lastStep;
  }

  async #unsubscribe(): Promise<void> {
    this.#isFollowing = false;
    this.#heard = [];
    await request("thread/unsubscribe", { threadId: this.id });
  }

  #adopt({ turns, ...thread }: protocol.Thread, obstacle?: string): void {
    const last = turns.at(-1);
    batch(() => {
      this.thread.value = { ...thread, turns: [] };
      this.failure.value = undefined;
      this.obstacle.value = obstacle;
      this.timeline.value = new Timeline(turns);
      this.runningTurn.value = last?.status === "inProgress" ? last : undefined;
      this.plan.value = last?.plan ?? [];
      this.unread.value = [];
    });
    this.#joinedTurn = this.runningTurn.value?.id;
    this.#isFollowing = true;
  }

  #applyHeard(): void {
    const heard = this.#heard.splice(0);
    this.timeline.value.apply(heard);
    for (const notification of heard) this.#apply(notification);
  }

  #apply({ method, params }: protocol.ServerNotification): void {
    const thread = this.thread.value;
    switch (method) {
      case "turn/started":
        this.runningTurn.value = params.turn;
        this.plan.value = [];
        this.turnDiff.value = undefined;
        this.isUndone.value = false;
        break;
      case "turn/diff/updated":
        this.turnDiff.value = params.diff;
        break;
      case "turn/completed":
        this.runningTurn.value = undefined;
        this.retry.value = undefined;
        if (params.turn.status === "completed") break;
        this.unread.value = [];
        // A snapshot does not say which of its messages were unfinished, and a crash loses those.
        if (params.turn.id === this.#joinedTurn) this.reload();
        break;
      case "item/started":
        this.retry.value = undefined;
        if (params.item.type !== "userMessage") break;
        this.#markRead(params.item.clientId);
        // A new thread gets its preview from its first message, and no event tells of that.
        if (thread?.preview === "") {
          const preview = params.item.content.find((part) => part.type === "text")?.text ?? "";
          this.thread.value = { ...thread, preview };
        }
        break;
      case "turn/plan/updated":
        this.plan.value = params.plan;
        break;
      case "thread/tokenUsage/updated":
        this.usage.value = params.tokenUsage;
        break;
      case "thread/settings/updated":
        this.settings.value = settingsOf(params.threadSettings);
        break;
      case "thread/name/updated":
        if (thread) this.thread.value = { ...thread, name: params.threadName };
        break;
      case "error":
        this.retry.value = params.willRetry ? params.error.message : undefined;
        break;
      case "thread/closed":
        // A resume that fails loads the thread and closes it again.
        if (!this.obstacle.value) this.reload();
        break;
      case "thread/reverted":
      case "thread/archived":
      case "thread/unarchived":
      case "thread/deleted":
        this.reload();
        break;
    }
  }

  #markRead(id: string | null): void {
    this.unread.value = this.unread.value.filter((message) => message.id !== id);
  }
}
