// A TCP relay on loopback, which loses connections as a bad network does.

import { once } from "node:events";
import net, { type AddressInfo } from "node:net";
import type { Stage } from "./stage.js";

export class Relay {
  port = 0;
  /** How many bytes a new connection may carry from the server before it is cut. */
  allowance = (): number => Number.POSITIVE_INFINITY;
  /** A connection on which the client sends this is cut as soon as the server replies, and so are all others. */
  fatalRequest: RegExp | undefined;
  /** While this is set, new connections are dropped. */
  isDown = false;
  /** How many connections were cut after their client had sent something that matches `counted`. */
  cuts = 0;
  counted = /^/;
  readonly #sockets = new Set<net.Socket>();

  static async to(port: number, stage: Stage): Promise<Relay> {
    const relay = new Relay();
    const server = net.createServer({ noDelay: true }, (client) => relay.#carry(client, port));
    await once(server.listen(0, "127.0.0.1"), "listening");
    relay.port = (server.address() as AddressInfo).port;
    stage.atEnd(() => {
      relay.goDown();
      server.close();
    });
    return relay;
  }

  goDown(): void {
    this.isDown = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  #carry(client: net.Socket, port: number): void {
    if (this.isDown) return void client.destroy();
    const server = net.connect({ port, host: "127.0.0.1", noDelay: true });
    let [left, isCounted, isDoomed] = [this.allowance(), false, false];
    this.#sockets.add(client);
    client.on("error", () => {});
    server.on("error", () => {});
    client.on("close", () => this.#sockets.delete(client) && server.destroy());
    server.on("close", () => client.end());
    client.on("data", (bytes) => {
      isCounted ||= this.counted.test(String(bytes));
      isDoomed ||= this.fatalRequest?.test(String(bytes)) ?? false;
      server.write(bytes);
    });
    server.on("data", (bytes) => {
      if (isDoomed) return this.goDown();
      client.write(bytes.subarray(0, left));
      left -= bytes.length;
      if (left > 0) return;
      if (isCounted) this.cuts += 1;
      server.destroy();
    });
  }
}
