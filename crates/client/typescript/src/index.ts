// The entry point that runs anywhere. `@latigo/sdk/node` adds a way to start the server.

export { type ClientOptions, Latigo } from "./client.js";
export type { Method, Params, Result } from "./connection.js";
export { AccessError, DisconnectedError, RequestError, TurnFailedError } from "./errors.js";
export type * as protocol from "./generated/index.js";
export type { Context, Handlers, Tool } from "./handlers.js";
export { type HttpOptions, httpTransport } from "./http.js";
export { reconnecting } from "./reconnecting.js";
export { type RemoteOptions, remoteTransport } from "./remote.js";
export type { Input, Run, RunOptions, RunResult } from "./run.js";
export type { ForkOptions, ResumeOptions, StartOptions, Thread } from "./thread.js";
export type { Transport } from "./transport.js";
export { type WebSocketLike, webSocketTransport } from "./websocket.js";
