// The server's open questions, which it asks again on each new connection.

import type { Message, Request } from "./message.js";

interface Question {
  /** As the server sent it. */
  request: Request;
  /** Whether it has been asked on this connection. */
  isCurrent: boolean;
  /** It is kept until the question is resolved, because it may be lost on the way. */
  answer?: Message;
}

/**
 * The client knows each question by a number that is given here. A server that has restarted uses its own numbers
 * again, and an answer that comes late must not be taken for one to the new question.
 */
export class Questions {
  readonly #open = new Map<number, Question>();
  readonly #sendAnswer: (answer: Message) => void;
  #lastId = 0;

  constructor(sendAnswer: (answer: Message) => void) {
    this.#sendAnswer = sendAnswer;
  }

  /** Gives the question for the client, unless that has it already. */
  asked(request: Request): Message[] {
    const known = [...this.#open.values()].find((open) => JSON.stringify(open.request) === JSON.stringify(request));
    if (known) {
      known.isCurrent = true;
      if (known.answer) this.#sendAnswer(known.answer);
      return [];
    }
    this.#open.set(++this.#lastId, { request, isCurrent: true });
    return [{ ...request, id: this.#lastId }];
  }

  answered(answer: Message): void {
    const question = this.#open.get(Number(answer.id));
    if (!question) return;
    question.answer = { ...answer, id: question.request.id };
    if (question.isCurrent) this.#sendAnswer(question.answer);
  }

  loseConnection(): void {
    for (const question of this.#open.values()) question.isCurrent = false;
  }

  /** Gives the notifications that tell the client of it. */
  withdraw(isOver: (question: Question) => boolean): Message[] {
    const over = [...this.#open].filter(([, question]) => isOver(question));
    return over.map(([requestId, { request }]) => {
      this.#open.delete(requestId);
      return { method: "serverRequest/resolved", params: { threadId: request.params?.threadId, requestId } };
    });
  }
}
