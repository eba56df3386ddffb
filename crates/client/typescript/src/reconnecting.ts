// A transport that outlives its connections. After a loss it dials again, and catches up on what it missed.

import { Backoff } from "./backoff.js";
import { AccessError, messageOf } from "./errors.js";
import { Link } from "./link.js";
import { Mender } from "./mender.js";
import { cutOff, isRepeatable, isRequest, type Message, parse, type Request, withMessageId } from "./message.js";
import type { Transport } from "./transport.js";

/**
 * Each call of `dial` makes a new connection. If the first fails, so does the transport. After that it tries for ever,
 * unless a connection fails with an `AccessError`.
 */
export function reconnecting(dial: () => Transport): Transport {
  return new Reconnecting(dial);
}

interface Pending {
  request: Request;
  isSent: boolean;
  /** Lets go of the events that were kept back for the response. */
  release?: () => void;
}

class Reconnecting implements Transport {
  readonly #mender = new Mender((answer) => this.#link.send(answer));
  readonly messages = this.#mender.messages;
  readonly #dial: () => Transport;
  readonly #closing = new AbortController();
  readonly #pending = new Map<unknown, Pending>();
  #link: Link;
  /** Requests wait while this is false. */
  #isReady = true;
  /** The client's `initialize`, once a server has accepted it. */
  #greeting: Request | undefined;

  constructor(dial: () => Transport) {
    this.#dial = dial;
    this.#link = this.#connect();
    this.#keepUp().then(
      () => this.messages.end(),
      (cause: unknown) => this.messages.end({ cause }),
    );
  }

  send(text: string): void {
    const message = parse(text);
    if (isRequest(message)) this.#request(withMessageId(message));
    else if (message.id !== undefined) this.#mender.answer(message);
    else if (this.#isReady) this.#link.send(message);
  }

  close(): void {
    this.#closing.abort();
    this.#link.drop(this.#closing.signal.reason);
  }

  #connect(): Link {
    return new Link(this.#dial(), (message) => this.#receive(message));
  }

  #request(request: Request): void {
    this.#pending.set(request.id, { request, isSent: this.#isReady });
    if (this.#isReady) this.#link.send(request);
  }

  #receive(message: Message): void {
    const pending = message.method === undefined ? this.#pending.get(message.id) : undefined;
    if (pending) this.#settle(pending, message);
    else this.#mender.hear(message);
  }

  #settle({ request, release }: Pending, response: Message): void {
    this.#pending.delete(request.id);
    if (request.method === "initialize" && !response.error) this.#greeting = request;
    this.#mender.respond(request, response);
    release?.();
  }

  async #keepUp(): Promise<void> {
    const [backoff, { signal }] = [new Backoff(), this.#closing];
    for (;;) {
      const cause = await this.#link.lost;
      if (signal.aborted) return;
      if (!this.#greeting || cause instanceof AccessError) throw cause;
      this.#suspend(messageOf(cause));
      await backoff.wait(signal);
      if (signal.aborted) return;
      this.#link = this.#connect();
      await this.#recover(this.#greeting).then(
        () => backoff.reset(),
        (failure: unknown) => this.#link.drop(failure),
      );
    }
  }

  #suspend(cause: string): void {
    this.#isReady = false;
    this.#mender.gap(cause);
    for (const pending of this.#pending.values()) {
      const { request, isSent } = pending;
      if (!isSent) continue;
      pending.isSent = false;
      if (!isRepeatable(request)) this.#settle(pending, cutOff(request, cause));
      // The turn may have started, and then its events are replayed before the request is answered.
      else if (request.method === "turn/start") pending.release ??= this.#mender.hold(request.params?.threadId);
    }
  }

  async #recover(greeting: Request): Promise<void> {
    const { error } = await this.#link.request(greeting.method, greeting.params);
    if (error) throw new Error(error.message);
    this.#link.send({ method: "initialized" });
    const subAgents = this.#mender.subAgentPlaces();
    // Newest first: a sub-agent's live events come with its parent's, and must not overtake its own replay.
    for (const [threadId, cursor] of [...this.#mender.places(), ...subAgents].sort().reverse()) {
      const [method, params] = cursor
        ? ["latigo/thread/catchUp", { threadId, cursor }]
        : ["thread/resume", { threadId, excludeTurns: true, initialTurnsPage: { limit: 1 } }];
      await this.#link.request(method, params, (response) => this.#mender.takenUp(threadId, response));
    }
    for (const [threadId] of subAgents) await this.#link.request("thread/unsubscribe", { threadId });
    await this.#link.ping();
    this.#isReady = true;
    this.#mender.caughtUp();
    for (const pending of this.#pending.values()) {
      pending.isSent = true;
      this.#link.send(pending.request);
    }
  }
}
