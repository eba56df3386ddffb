// A throwaway home and workspace for the real binary, with a model service on loopback that follows a script. The
// browser app's tests use it too.

import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import type { AddressInfo } from "node:net";
import os from "node:os";
import path from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { type Reply, respond, say } from "./model.js";

const PROGRAM = process.env.LATIGO_BIN ?? fileURLToPath(new URL("../../../../target/debug/latigo", import.meta.url));

/** A running `latigo app-server --listen` or `latigo serve`. */
export interface Listening {
  /** As it was printed. For `serve`, that is the sign-in link. */
  url: string;
  port: number;
  token: string;
  /** Gives the exit code. */
  stop(signal: NodeJS.Signals): Promise<number | null>;
}

export class Stage {
  /** The replies of each model. When they run out, it says "done". */
  readonly script: Record<"main" | "helper", Reply[]> = { main: [], helper: [] };
  /** The body of each request to a model. */
  readonly requests: string[] = [];
  readonly #root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "latigo-test-")));
  readonly home = path.join(this.#root, "home");
  readonly process = {
    command: PROGRAM,
    args: ["app-server"],
    cwd: path.join(this.#root, "work"),
    env: { PATH: process.env.PATH, HOME: this.#root, LATIGO_HOME: this.home },
  };
  readonly #chores: (() => unknown)[] = [];

  static async set(replies: Reply[] = []): Promise<Stage> {
    const stage = new Stage();
    stage.script.main.push(...replies);
    const server = http.createServer(async (request, response) => {
      if (request.method !== "POST") return void response.writeHead(404).end();
      const body = await text(request);
      const script = JSON.parse(body).model === "helper" ? stage.script.helper : stage.script.main;
      await respond(response, script.shift() ?? say("done"), stage.requests.push(body));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    stage.atEnd(() => server.close().closeAllConnections());
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
    for (const folder of [stage.home, stage.process.cwd]) fs.mkdirSync(folder);
    const config = `model = "gpt-5.5"\nmodel_provider = "scripted"\nmodel_providers.scripted.base_url = "${url}"\n`;
    fs.writeFileSync(path.join(stage.home, "config.toml"), config);
    return stage;
  }

  readonly exists = (name: string): boolean => fs.existsSync(path.join(this.process.cwd, name));

  get tokenFile(): string {
    return path.join(this.home, "latigo", "token");
  }

  listen(port = 0): Promise<Listening> {
    return this.#start(["app-server", "--listen", `ws://127.0.0.1:${port}`]);
  }

  serve(port = 0, ...args: string[]): Promise<Listening> {
    return this.#start(["serve", "--port", String(port), ...args]);
  }

  atEnd(chore: () => unknown): void {
    this.#chores.unshift(chore);
  }

  async clear(): Promise<void> {
    for (const chore of this.#chores) await chore();
    fs.rmSync(this.#root, { recursive: true, maxRetries: 5 });
  }

  async #start(args: string[]): Promise<Listening> {
    const { command, cwd, env } = this.process;
    const child = spawn(command, args, {
      cwd,
      env: { ...env, TMPDIR: args.includes("--demo") ? this.#root : undefined },
    });
    const exited = once(child, "close").then(([code]) => code as number | null);
    const stop = (signal: NodeJS.Signals) => {
      child.kill(signal);
      return exited;
    };
    this.atEnd(() => stop("SIGKILL"));
    let output = "";
    const url = await new Promise<string>((resolve, reject) => {
      const read = (more: Buffer): void => {
        output += more;
        const printed = output.match(/^(?:Open|Listening on) (\S+)\n/m)?.[1];
        if (printed) resolve(printed);
      };
      for (const stream of [child.stdout, child.stderr]) stream.on("data", read);
      exited.then((code) => reject(new Error(`it exited with ${code}: ${output}`)), reject);
    });
    const token = url.split("#token=")[1] ?? fs.readFileSync(this.tokenFile, "utf8").trim();
    return { url, port: Number(new URL(url).port), token, stop };
  }
}
