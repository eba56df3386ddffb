// One connection in the life of a reconnecting transport. It notices when the other end has silently gone.

import { isRequest, type Message, parse } from "./message.js";
import type { Transport } from "./transport.js";

/** After this long with no message the server is asked for one, and after as long again it is given up. */
const SILENCE_MS = 20_000;

export class Link {
  /** Gives the cause, once the connection is of no more use. */
  readonly lost: Promise<unknown>;
  readonly #transport: Transport;
  readonly #waiting = new Map<unknown, (response: Message) => void>();
  #lastId = 0;
  #silence: ReturnType<typeof setTimeout> | undefined;
  #isLost = false;
  #reportLoss!: (cause: unknown) => void;

  /** `receive` gets every message but the responses to this link's own requests. */
  constructor(transport: Transport, receive: (message: Message) => void) {
    this.#transport = transport;
    this.lost = new Promise((report) => (this.#reportLoss = report));
    this.#watchSilence();
    this.#read(receive).then(
      () => this.drop(new Error("the server closed the connection")),
      (cause: unknown) => this.drop(cause),
    );
  }

  send(message: Message): void {
    if (!this.#isLost) this.#transport.send(JSON.stringify(message));
  }

  /**
   * Asks on the transport's own behalf. Gives the response, even an error, and throws only if the link is lost. `atOnce`
   * gets it before the next message is read.
   */
  request(method: string, params: Message["params"], atOnce?: (response: Message) => void): Promise<Message> {
    const id = `link-${++this.#lastId}`;
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, (response) => {
        atOnce?.(response);
        resolve(response);
      });
      void this.lost.then(reject);
      this.send({ id, method, params });
    });
  }

  /** Its response comes after all that the requests answered so far have set off. */
  async ping(): Promise<void> {
    await this.request("thread/loaded/list", { limit: 1 });
  }

  /** Does not wait for the other end, which may never answer. */
  drop(cause: unknown): void {
    if (this.#isLost) return;
    this.#isLost = true;
    clearTimeout(this.#silence);
    this.#transport.close();
    this.#reportLoss(cause);
  }

  async #read(receive: (message: Message) => void): Promise<void> {
    for await (const text of this.#transport.messages) {
      if (this.#isLost) return;
      this.#watchSilence();
      const message = parse(text);
      const waiter = isRequest(message) ? undefined : this.#waiting.get(message.id);
      if (waiter) this.#waiting.delete(message.id);
      (waiter ?? receive)(message);
    }
  }

  #watchSilence(): void {
    clearTimeout(this.#silence);
    this.#silence = setTimeout(() => {
      this.#silence = setTimeout(() => this.drop(new Error("the server has stopped answering")), SILENCE_MS);
      // A browser's WebSocket can neither send pings nor see them.
      this.ping().catch(() => {});
    }, SILENCE_MS);
  }
}
