// The transport over the HTTP API of `latigo serve`: a POST for each request or answer, and one stream of events.

import { Backoff } from "./backoff.js";
import { AccessError, messageOf } from "./errors.js";
import type { TurnStartResponse } from "./generated/index.js";
import { Mender } from "./mender.js";
import {
  cutOff,
  INTERNAL_ERROR,
  isRepeatable,
  isRequest,
  type Message,
  parse,
  type Request,
  withMessageId,
} from "./message.js";
import { eventData, SILENCE_MS } from "./sse.js";
import { expectConfidential, type TokenOptions } from "./token.js";
import type { Transport } from "./transport.js";

/** What a proxy, or `latigo serve` itself, answers when it cannot reach the server behind it. */
const UNREACHABLE = [502, 504];
/** For a stream, it means too many threads. Trying again would not help. */
const BAD_REQUEST = 400;
const SERVER_FAULTS = 500;
/** How many one stream can carry. */
const MAX_THREADS = 100;

export type HttpOptions = TokenOptions;

/**
 * `url` is where the web app is. The events are those of the threads that have been started, resumed or forked through
 * this transport. It reconnects as `reconnecting` does.
 */
export function httpTransport(url: string | URL, options: HttpOptions): Transport {
  expectConfidential(new URL(url), options);
  return new HttpTransport(new URL(url), options);
}

class HttpTransport implements Transport {
  readonly #mender = new Mender((answer) => void this.#answer(answer));
  readonly messages = this.#mender.messages;
  readonly #api: URL;
  readonly #token: string;
  readonly #closing = new AbortController();
  /** Ends the stream of events. There is none until the server has been reached once. */
  #listening: AbortController | undefined;
  /** Requests wait until the stream has caught up, so that none of the events that they cause is missed. */
  #gap: Gap | undefined;

  constructor(url: URL, { token }: HttpOptions) {
    this.#api = new URL(`${url.pathname.replace(/\/$/, "")}/api/`, url);
    this.#token = token;
  }

  send(text: string): void {
    const message = parse(text);
    if (isRequest(message)) this.#request(withMessageId(message)).catch((cause: unknown) => this.#end({ cause }));
    else if (message.id !== undefined) this.#mender.answer(message);
  }

  close(): void {
    this.#end();
  }

  #end(failure?: { cause: unknown }): void {
    this.messages.end(failure);
    this.#closing.abort();
    this.#listening?.abort();
  }

  async #request(request: Request): Promise<void> {
    const { id, method, params } = request;
    if (method === "thread/unsubscribe") {
      // The stream is the only subscription that there is.
      const status = this.#mender.follows(params?.threadId) ? "unsubscribed" : "notSubscribed";
      if (this.#mender.respond(request, { id, result: { status } })) this.#listen();
      return;
    }
    await this.#gap?.over;
    // The events come on another connection, and could overtake the response.
    const release = this.#mender.hold(/^(turn|review)\/start$/.test(method) ? params?.threadId : undefined);
    const response = await this.#call(request);
    if (method === "turn/start" && hasEnded(response)) {
      // It was sent twice. Whether the client has heard that turn is known only when the stream has caught up.
      this.#listen();
      await this.#gap?.over;
    }
    const hasNewThread = this.#mender.respond(request, response);
    release();
    if (hasNewThread || method === "initialize") this.#listen();
  }

  async #call(request: Request): Promise<Message> {
    const { id, method, params } = request;
    for (const backoff = new Backoff(); ; await backoff.wait(this.#closing.signal)) {
      try {
        const [body, signal] = [JSON.stringify(params ?? {}), this.#closing.signal];
        const response = await this.#fetch(method, { method: "POST", body, signal });
        return response.ok ? { id, result: await response.json() } : { id, error: await errorIn(response) };
      } catch (cause) {
        if (cause instanceof AccessError || !this.#listening || this.#closing.signal.aborted) throw cause;
        if (!isRepeatable(request)) return cutOff(request, messageOf(cause));
      }
    }
  }

  /** Sending it twice does no harm, because the id names this one question for good. */
  async #answer({ id, result = null }: Message): Promise<void> {
    const [body, signal] = [JSON.stringify(result), this.#closing.signal];
    for (const backoff = new Backoff(); !signal.aborted; await backoff.wait(signal)) {
      const response = await this.#fetch(`answers/${id}`, { method: "POST", body, signal }).catch(() => undefined);
      await response?.body?.cancel().catch(() => {});
      if (response && response.status < SERVER_FAULTS) return;
    }
  }

  /** Opens a stream for the threads that are followed now, in place of the one before. */
  #listen(): void {
    if (this.#closing.signal.aborted) return;
    this.#listening?.abort();
    this.#gap ??= new Gap();
    this.#mender.gap();
    this.#listening = new AbortController();
    this.#keepListening(this.#listening.signal).catch((cause: unknown) => this.#end({ cause }));
  }

  async #keepListening(signal: AbortSignal): Promise<void> {
    for (const backoff = new Backoff(); !signal.aborted; await backoff.wait(signal)) {
      const cause = await this.#readEvents(signal, backoff).then(
        () => new Error("the stream of events has ended"),
        (failure: unknown) => failure,
      );
      if (signal.aborted) return;
      if (cause instanceof AccessError) throw cause;
      this.#gap ??= new Gap();
      this.#mender.gap(messageOf(cause));
    }
  }

  async #readEvents(signal: AbortSignal, backoff: Backoff): Promise<void> {
    const places = this.#mender.places();
    places.push(...this.#mender.subAgentPlaces().slice(0, Math.max(MAX_THREADS - places.length, 0)));
    const threads = places.map(([thread, cursor]) => `thread=${thread}${cursor ? `:${cursor}` : ""}`);
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(), SILENCE_MS);
    const opening = this.#fetch(`events?${threads.join("&")}`, { signal: AbortSignal.any([signal, patience.signal]) });
    const response = await opening.finally(() => clearTimeout(timer));
    if (response.status === BAD_REQUEST) return this.#end({ cause: new Error((await errorIn(response)).message) });
    if (!response.ok || !response.body) throw new Error((await errorIn(response)).message);
    for await (const data of eventData(response.body)) {
      if (signal.aborted) return;
      const message = parse(data);
      if (message.method === "latigo/connection") {
        backoff.reset();
        this.#mender.caughtUp();
        this.#gap?.end();
        this.#gap = undefined;
      } else if (message.method === undefined) {
        this.#mender.takenUp(String(message.id), message);
      } else {
        this.#mender.hear(message);
      }
    }
  }

  async #fetch(path: string, init: RequestInit): Promise<Response> {
    const headers = { authorization: `Bearer ${this.#token}`, "content-type": "application/json" };
    const response = await fetch(new URL(path, this.#api), { ...init, headers }).catch((cause: unknown) => {
      // Node's own message is always "fetch failed".
      const reason = messageOf(cause instanceof Error ? (cause.cause ?? cause) : cause);
      throw new Error(`cannot reach ${this.#api.host}: ${reason}`, { cause });
    });
    if (AccessError.STATUSES.includes(response.status)) throw new AccessError((await errorIn(response)).message);
    if (UNREACHABLE.includes(response.status)) throw new Error((await errorIn(response)).message);
    return response;
  }
}

function hasEnded({ result }: Message): boolean {
  return result !== undefined && (result as TurnStartResponse).turn.status !== "inProgress";
}

async function errorIn(response: Response): Promise<NonNullable<Message["error"]>> {
  return parse(await response.text()).error ?? { code: INTERNAL_ERROR, message: `HTTP status ${response.status}` };
}

class Gap {
  end!: () => void;
  readonly over = new Promise<void>((resolve) => (this.end = resolve));
}
