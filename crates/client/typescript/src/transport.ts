// How messages reach a server and come back.

/** Carries whole messages, each one JSON text. */
export interface Transport {
  /** What the server sends. It ends when the connection does, and throws if there is a cause to tell. */
  readonly messages: AsyncIterable<string>;
  send(message: string): void;
  /** Hangs up, so that `messages` comes to an end. */
  close(): void;
}
