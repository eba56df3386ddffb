// JSON-RPC in both directions. It reads all the time, so no request waits behind unread events.

import { DisconnectedError, RequestError } from "./errors.js";
import type { ClientRequest, ClientRequestResults, ServerNotification, ServerRequest } from "./generated/index.js";
import { parse } from "./message.js";
import type { Transport } from "./transport.js";

export type Method = ClientRequest["method"];
export type Params<M extends Method> = Extract<ClientRequest, { method: M }>["params"];
export type Result<M extends Method> = ClientRequestResults[M];
/** The params, which may be left out if the method needs none. */
export type ParamsArgument<M extends Method> = undefined extends Params<M> ? [params?: Params<M>] : [params: Params<M>];

/** Takes all that is not a response. */
export interface Receiver {
  notify(notification: ServerNotification): void;
  ask(request: ServerRequest, respond: (response: Response) => void): void;
  disconnect(error: DisconnectedError): void;
}

export type Response = { result: unknown } | { error: { code: number; message: string } };

interface Waiter<T> {
  resolve(result: T): void;
  reject(error: unknown): void;
}

export class Connection {
  /** Gives the reason, once the connection has ended. */
  readonly closed: Promise<DisconnectedError>;
  readonly #transport: Transport;
  readonly #receiver: Receiver;
  readonly #waiting = new Map<unknown, Waiter<unknown> & { method: Method }>();
  #lastId = 0;
  #isClosing = false;
  #ended: DisconnectedError | undefined;

  constructor(transport: Transport, receiver: Receiver) {
    this.#transport = transport;
    this.#receiver = receiver;
    this.closed = this.#read();
  }

  request<M extends Method>(method: M, params: Params<M> | undefined): Promise<Result<M>> {
    return new Promise((resolve, reject) => this.post(method, params, { resolve, reject }));
  }

  /** Unlike a promise, `waiter` hears of the response before the next message is read. */
  post<M extends Method>(method: M, params: Params<M> | undefined, waiter: Waiter<Result<M>>): void {
    const id = ++this.#lastId;
    try {
      if (this.#ended) throw this.#ended;
      this.#waiting.set(id, { ...waiter, method });
      this.send({ id, method, params });
    } catch (error) {
      this.#waiting.delete(id);
      waiter.reject(error);
    }
  }

  send(message: object): void {
    if (!this.#isClosing) this.#transport.send(JSON.stringify(message));
  }

  async close(): Promise<void> {
    if (!this.#isClosing) this.#transport.close();
    this.#isClosing = true;
    await this.closed;
  }

  async #read(): Promise<DisconnectedError> {
    let cause: unknown = "the server closed it";
    try {
      for await (const text of this.#transport.messages) {
        if (text.trim() && !this.#receive(text)) throw new Error(`the server sent ${text.slice(0, 300)}`);
      }
    } catch (error) {
      cause = error;
    }
    this.#ended = new DisconnectedError(this.#isClosing ? "the client closed it" : cause);
    for (const waiter of this.#waiting.values()) waiter.reject(this.#ended);
    this.#waiting.clear();
    this.#receiver.disconnect(this.#ended);
    void this.close();
    return this.#ended;
  }

  /** False for a message that is of no use, after which some request might wait for ever. */
  #receive(text: string): boolean {
    const message = parse(text);
    const { id, method, result, error } = message;
    if (method === undefined) {
      const waiter = this.#waiting.get(id);
      this.#waiting.delete(id);
      if (error) waiter?.reject(new RequestError(waiter.method, error.code, error.message));
      else waiter?.resolve(result);
      return id != null;
    }
    message.params ??= {};
    if (id === undefined) this.#receiver.notify(message as ServerNotification);
    else this.#receiver.ask(message as ServerRequest, (response) => this.send({ id, ...response }));
    return true;
  }
}
