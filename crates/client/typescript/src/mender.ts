// Makes one unbroken stream of messages out of connections that come and go, and the replays that follow each gap.

import { Channel } from "./channel.js";
import type * as wire from "./generated/index.js";
import { isRequest, type Message, type Request } from "./message.js";
import { StreamedText } from "./streamed.js";

const OPENS_THREAD = /^thread\/(start|resume|fork)$/;

interface Question {
  request: Request;
  /** Asked before a gap, and not yet again. The id may now mean another question, if the server is a new one. */
  isInDoubt: boolean;
  answer?: Message;
}

export class Mender {
  /** What the client is to read. */
  readonly messages = new Channel<string>();
  /** The threads that the client has opened, and how far it has heard each. */
  readonly cursors = new Map<wire.ThreadId, string>();
  readonly #text = new StreamedText();
  readonly #questions = new Map<unknown, Question>();
  readonly #held = new Map<wire.ThreadId | undefined, { holders: number; messages: Message[] }>();
  readonly #sendAnswer: (answer: Message, question: Request) => void;
  #isUp = true;

  constructor(sendAnswer: (answer: Message, question: Request) => void) {
    this.#sendAnswer = sendAnswer;
  }

  /** Takes the response to one of the client's requests. Returns whether there is a new thread to follow. */
  respond(request: Request, response: Message): boolean {
    this.messages.push(JSON.stringify(response));
    if (!OPENS_THREAD.test(request.method) || !response.result) return false;
    const { thread, cursor, initialTurnsPage } = response.result as wire.ThreadResumeResponse;
    if (this.cursors.has(thread.id)) return false;
    this.cursors.set(thread.id, cursor);
    this.#text.forget(thread.id);
    // A snapshot does not say which items are open. Those that are not will never be replayed.
    const running = [...thread.turns, ...(initialTurnsPage?.data ?? [])].find(({ status }) => status === "inProgress");
    for (const item of running?.items ?? []) this.#text.start(thread.id, item);
    return true;
  }

  /** Takes a notification or a question from the server. */
  hear(message: Message): void {
    const news = isRequest(message) ? this.#newQuestion(message) : this.#news(message as wire.ServerNotification);
    if (news) this.#deliver(news);
  }

  /** Takes the client's answer. It is kept until the question is resolved, and sent whenever that is asked again. */
  answer(answer: Message): void {
    const question = this.#questions.get(answer.id);
    if (!question) return;
    question.answer = answer;
    if (!question.isInDoubt) this.#sendAnswer(answer, question.request);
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

  forget(thread: wire.ThreadId): void {
    this.cursors.delete(thread);
    this.#text.forget(thread);
    this.#held.get(thread)?.messages.splice(0);
    this.#withdraw(({ request }) => request.params?.threadId === thread);
  }

  /** Events have stopped coming. With a `cause`, that was not the transport's own doing, and the client is told. */
  gap(cause?: string): void {
    for (const question of this.#questions.values()) question.isInDoubt = true;
    if (cause !== undefined) this.#report({ isUp: false, cause });
  }

  /** The replay is over, so a question that has not been asked again was settled meanwhile. */
  caughtUp(): void {
    this.#withdraw(({ isInDoubt }) => isInDoubt);
    this.#report({ isUp: true, cause: null });
  }

  #report(params: { isUp: boolean; cause: string | null }): void {
    if (params.isUp !== this.#isUp) this.#deliver({ method: "latigo/connection", params });
    this.#isUp = params.isUp;
  }

  #newQuestion(request: Request): Message | undefined {
    const known = this.#questions.get(request.id);
    if (known && JSON.stringify(known.request) === JSON.stringify(request)) {
      known.isInDoubt = false;
      if (known.answer) this.#sendAnswer(known.answer, request);
      return undefined;
    }
    this.#withdraw((question) => question === known);
    this.#questions.set(request.id, { request, isInDoubt: false });
    return request;
  }

  #withdraw(isOver: (question: Question) => boolean): void {
    for (const [requestId, question] of this.#questions) {
      if (!isOver(question)) continue;
      this.#questions.delete(requestId);
      const threadId = question.request.params?.threadId;
      this.#deliver({ method: "serverRequest/resolved", params: { threadId, requestId } });
    }
  }

  /** The part of a notification that the client has not heard yet. */
  #news(notification: wire.ServerNotification): Message | undefined {
    const { threadId, cursor } = (notification as Message).params ?? {};
    if (threadId && typeof cursor === "string" && this.cursors.has(threadId)) this.cursors.set(threadId, cursor);
    const { method, params } = notification;
    switch (method) {
      case "item/started":
        return this.#text.start(params.threadId, params.item) ? notification : undefined;
      case "item/agentMessage/delta":
      case "item/reasoning/summaryTextDelta":
      case "item/reasoning/textDelta":
      case "item/commandExecution/outputDelta": {
        const delta = this.#text.unseen(params);
        return delta ? { method, params: { ...params, delta } } : undefined;
      }
      case "item/completed":
        this.#text.complete(params.threadId, params.item.id);
        return notification;
      case "turn/completed":
      case "thread/reverted":
        this.#text.forget(params.threadId);
        return notification;
      case "serverRequest/resolved":
        this.#questions.delete(params.requestId);
        return notification;
      case "thread/closed":
      case "thread/deleted":
        this.#text.forget(params.threadId);
        if (method === "thread/deleted") this.cursors.delete(params.threadId);
        return notification;
      default:
        return notification;
    }
  }

  #deliver(message: Message): void {
    const held = this.#held.get(message.params?.threadId);
    if (held) held.messages.push(message);
    else this.messages.push(JSON.stringify(message));
  }
}
