// Makes one unbroken stream of messages out of connections that come and go, and the replays that follow each gap.

import { Channel } from "./channel.js";
import { Followed } from "./followed.js";
import type * as wire from "./generated/index.js";
import { isRequest, type Message, type Request } from "./message.js";
import { Questions } from "./questions.js";

export class Mender {
  /** What the client is to read. */
  readonly messages = new Channel<string>();
  readonly #threads = new Map<wire.ThreadId | undefined, Followed>();
  /** Those that the client has not opened, each with the thread that its events come with. */
  readonly #subAgents = new Map<wire.ThreadId | undefined, { followed: Followed; heardThrough: wire.ThreadId }>();
  readonly #questions: Questions;
  readonly #held = new Map<wire.ThreadId | undefined, { holders: number; messages: Message[] }>();
  #isUp = true;

  constructor(sendAnswer: (answer: Message) => void) {
    this.#questions = new Questions(sendAnswer);
  }

  /** The threads that the client has open, and how far it has heard each. */
  places(): [wire.ThreadId, cursor: string | undefined][] {
    return [...this.#threads.values()].map(({ id, cursor }) => [id, cursor]);
  }

  /** The same for their sub-agents, if those are in the middle of a turn. */
  subAgentPlaces(): [wire.ThreadId, cursor: string][] {
    return [...this.#subAgents.values()].flatMap(({ followed: { id, cursor } }) => (cursor ? [[id, cursor]] : []));
  }

  follows(thread: wire.ThreadId | undefined): boolean {
    return this.#threads.has(thread);
  }

  /** Takes the response to one of the client's requests. Returns whether that changed which threads are followed. */
  respond(request: Request, response: Message): boolean {
    const count = this.#threads.size;
    if (response.result) this.#learn(request, response.result);
    this.messages.push(JSON.stringify(response));
    return this.#threads.size !== count;
  }

  /** Takes a notification or a question from the server. */
  hear(message: Message): void {
    const { method, params } = message;
    if (isRequest(message)) {
      this.#deliver(...this.#questions.asked(message));
    } else if (method === "serverRequest/resolved") {
      const id = params?.requestId;
      this.#deliver(...this.#questions.withdraw(({ isCurrent, request }) => isCurrent && request.id === id));
    } else {
      const notification = message as wire.ServerNotification;
      const thread = this.#followed(params?.threadId);
      const news = thread ? thread.news(notification) : message;
      this.#trackSubAgents(notification);
      if (method === "thread/deleted" || method === "thread/archived") this.#forget(params?.threadId);
      if (news) this.#deliver(news as Message);
    }
  }

  answer(answer: Message): void {
    this.#questions.answered(answer);
  }

  /** Takes the response to the request with which a new connection took a thread up again. */
  takenUp(id: wire.ThreadId, { result, error }: Message): void {
    const thread = this.#followed(id);
    if (!thread) return;
    if (error) this.#forget(id);
    this.#deliver(...(error ? thread.lastWords(error.message) : thread.changes(result ?? {})));
  }

  /** Keeps a thread's events back until the result is called, so that the response to a request comes first. */
  hold(thread: wire.ThreadId | undefined): () => void {
    if (thread === undefined) return () => {};
    const held = this.#held.get(thread) ?? { holders: 0, messages: [] };
    held.holders += 1;
    this.#held.set(thread, held);
    return () => {
      held.holders -= 1;
      if (held.holders > 0) return;
      this.#held.delete(thread);
      for (const message of held.messages) this.#deliver(message);
    };
  }

  /** Events have stopped coming. With a `cause`, that was not the transport's own doing, and the client is told. */
  gap(cause?: string): void {
    this.#questions.loseConnection();
    if (cause !== undefined) this.#report({ isUp: false, cause });
  }

  /** The replay is over, so a question that has not been asked again was settled meanwhile. */
  caughtUp(): void {
    this.#deliver(...this.#questions.withdraw(({ isCurrent }) => !isCurrent));
    this.#report({ isUp: true, cause: null });
  }

  #learn({ method, params }: Request, result: unknown): void {
    const id = params?.threadId;
    if (/^thread\/(start|resume|fork)$/.test(method)) {
      const opened = result as wire.ThreadResumeResponse;
      if (!this.follows(opened.thread.id)) this.#follow(opened.thread.id).startFrom(opened);
    } else if (method === "latigo/thread/catchUp" && id) {
      this.#follow(id).cursor ??= String(params?.cursor);
    } else if ((method === "turn/start" || method === "review/start") && id) {
      this.#noteStart(id, (result as wire.TurnStartResponse).turn);
    } else if (method === "thread/unsubscribe") {
      this.#forget(id);
      this.#held.get(id)?.messages.splice(0);
      this.#deliver(...this.#questions.withdraw(({ request }) => request.params?.threadId === id));
    }
  }

  #noteStart(thread: wire.ThreadId, turn: wire.Turn): void {
    const held = (this.#held.get(thread)?.messages ?? []) as wire.ServerNotification[];
    if (held.some(({ method, params }) => method === "turn/completed" && params.turn.id === turn.id)) {
      // For the client the turn has only just begun, and its end is among the events that follow.
      turn.status = "inProgress";
    } else if (turn.status === "inProgress") {
      this.#follow(thread).running = turn.id;
    }
  }

  #follow(id: wire.ThreadId): Followed {
    const thread = this.#threads.get(id) ?? new Followed(id);
    this.#threads.set(id, thread);
    this.#subAgents.delete(id);
    return thread;
  }

  #followed(id: wire.ThreadId | undefined): Followed | undefined {
    return this.#threads.get(id) ?? this.#subAgents.get(id)?.followed;
  }

  #forget(id: wire.ThreadId | undefined): void {
    this.#threads.delete(id);
    for (const [subAgent, { heardThrough }] of this.#subAgents) {
      if (subAgent === id || heardThrough === id) this.#subAgents.delete(subAgent);
    }
  }

  #trackSubAgents({ method, params }: wire.ServerNotification): void {
    if (method === "thread/started") {
      const { id, parentThreadId: parent } = params.thread;
      if (!parent || this.#followed(id)) return;
      const heardThrough = this.#subAgents.get(parent)?.heardThrough ?? parent;
      this.#subAgents.set(id, { followed: new Followed(id), heardThrough });
    } else if (method === "turn/completed") {
      const subAgent = this.#subAgents.get(params.threadId);
      if (subAgent) subAgent.followed.cursor = undefined;
    } else if (method === "thread/closed") {
      this.#subAgents.delete(params.threadId);
    }
  }

  #report(params: { isUp: boolean; cause: string | null }): void {
    if (params.isUp !== this.#isUp) this.#deliver({ method: "latigo/connection", params });
    this.#isUp = params.isUp;
  }

  #deliver(...messages: Message[]): void {
    for (const message of messages) {
      const held = this.#held.get(message.params?.threadId);
      if (held) held.messages.push(message);
      else this.messages.push(JSON.stringify(message));
    }
  }
}
