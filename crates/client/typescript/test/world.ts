// The stage, with clients that each start a server of their own.

import type { TestContext } from "node:test";
import { type ClientOptions, type Latigo, type ProcessOptions, spawn } from "@latigo/sdk/node";
import type { Reply } from "./model.js";
import { Stage } from "./stage.js";

export { call, escalated, patch, say } from "./model.js";

export type World = Stage & { connect(options?: ClientOptions & ProcessOptions): Promise<Latigo> };

export async function world(test: TestContext, ...replies: Reply[]): Promise<World> {
  const stage = await Stage.set(replies);
  test.after(() => stage.clear());
  return Object.assign(stage, {
    async connect(options?: ClientOptions & ProcessOptions) {
      const client = await spawn({ ...stage.process, ...options });
      stage.atEnd(() => client.close());
      return client;
    },
  });
}
