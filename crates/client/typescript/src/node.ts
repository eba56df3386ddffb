// The entry point for Node, which can start the server as a child process.

import { spawn as spawnProcess } from "node:child_process";
import { Channel } from "./channel.js";
import { type ClientOptions, Latigo } from "./client.js";
import type { Transport } from "./transport.js";

export * from "./index.js";

/** How much of the end of the server's stderr goes into the error when it exits. */
const STDERR_TAIL_LENGTH = 2048;

export interface ProcessOptions {
  /** By default `latigo`, found on the `PATH`. */
  command?: string;
  /** By default `["app-server"]`. */
  args?: readonly string[];
  /** Where threads work unless they name a folder. */
  cwd?: string;
  /** The server's whole environment. By default, this process's. */
  env?: Record<string, string | undefined>;
}

/** Starts a server and connects to it. It keeps this process alive until `close` is called. */
export function spawn(options: ProcessOptions & ClientOptions = {}): Promise<Latigo> {
  return Latigo.connect(processTransport(options), options);
}

/** Starts a server, which gets one message a line on its stdin and must exit when that closes. */
export function processTransport({ command = "latigo", args = ["app-server"], cwd, env }: ProcessOptions): Transport {
  const child = spawnProcess(command, args, { cwd, env });
  const messages = new Channel<string>();
  let [partialLine, stderr] = ["", ""];
  child.stdout.setEncoding("utf8").on("data", (text: string) => {
    const [rest = "", ...lines] = text.split("\n");
    partialLine += rest;
    for (const line of lines) {
      messages.push(partialLine);
      partialLine = line;
    }
  });
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    stderr = (stderr + text).slice(-STDERR_TAIL_LENGTH);
  });
  // A write fails when the server has gone, and its exit says more about that.
  child.stdin.on("error", () => {});
  child.on("error", (cause) => {
    const place = cwd === undefined ? "" : ` in ${cwd}`;
    messages.end({ cause: new Error(`cannot start ${command}${place}: ${cause.message}`, { cause }) });
  });
  child.on("close", (code, signal) => {
    const lastWords = stderr.trim() && `: ${stderr.trim()}`;
    messages.end({ cause: new Error(`the server exited (${signal ?? `code ${code}`})${lastWords}`) });
  });
  return { messages, send: (message) => child.stdin.write(`${message}\n`), close: () => child.stdin.end() };
}
