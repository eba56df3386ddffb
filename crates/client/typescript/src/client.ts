// The client: a connection to an app server, and the threads that are opened on it.

import { Connection, type Method, type ParamsArgument, type Result } from "./connection.js";
import type { DisconnectedError } from "./errors.js";
import type * as wire from "./generated/index.js";
import { type ConnectionHandlers, Router } from "./router.js";
import { type ResumeOptions, type StartOptions, Thread, toParams } from "./thread.js";
import type { Transport } from "./transport.js";

/** These callbacks answer where neither the run nor the thread has one. */
export interface ClientOptions extends ConnectionHandlers {
  /** Names your program. Threads record the name as their originator. */
  clientInfo?: wire.ClientInfo;
}

export class Latigo {
  /** What the server said of itself. */
  readonly server: wire.InitializeResponse;
  /** Gives the reason, once the connection has ended for good. */
  readonly closed: Promise<DisconnectedError>;
  readonly #connection: Connection;
  readonly #router: Router;

  private constructor(connection: Connection, router: Router, server: wire.InitializeResponse) {
    this.server = server;
    this.closed = connection.closed;
    this.#connection = connection;
    this.#router = router;
  }

  static async connect(transport: Transport, options: ClientOptions = {}): Promise<Latigo> {
    const router = new Router(options);
    const connection = new Connection(transport, router);
    try {
      const server = await connection.request("initialize", {
        clientInfo: options.clientInfo ?? { name: "latigo-sdk" },
      });
      connection.send({ method: "initialized" } satisfies wire.ClientNotification);
      return new Latigo(connection, router, server);
    } catch (error) {
      await connection.close();
      throw error;
    }
  }

  /** Calls any method of the protocol. */
  request<M extends Method>(method: M, ...[params]: ParamsArgument<M>): Promise<Result<M>> {
    return this.#connection.request(method, params);
  }

  async startThread(options: StartOptions = {}): Promise<Thread> {
    const opened = await this.#connection.request("thread/start", toParams(options));
    return new Thread(this.#connection, this.#router, opened, options);
  }

  /** Opens a stored thread, whichever process made it. */
  resumeThread(threadId: wire.ThreadId, options: ResumeOptions = {}): Promise<Thread> {
    return new Promise((resolve, reject) => {
      // Open approvals are asked again right after the response, so the callbacks must be in place by then.
      const open = (opened: wire.ThreadOpenResponse): void =>
        resolve(new Thread(this.#connection, this.#router, opened, options));
      this.#connection.post("thread/resume", { ...toParams(options), threadId }, { resolve: open, reject });
    });
  }

  /** Hangs up, and waits until the server has too. A child process interrupts its turns, saves them and exits. */
  close(): Promise<void> {
    return this.#connection.close();
  }
}
