// The package, as someone who installs it gets it.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";
import { promisify } from "node:util";
import { say, world } from "./world.js";

const run = promisify(execFile);

test("the packed SDK installs with nothing else, has its types, and runs a turn", async (t) => {
  const { command, cwd, env } = (await world(t, say("installed"))).process;
  // `npm test` has built it, and the other tests are reading that build.
  const packed = await run("npm", ["pack", "--ignore-scripts", "--silent", "--pack-destination", cwd]);
  await run("npm", ["install", "--offline", "--no-audit", "--prefix", cwd, `./${packed.stdout.trim()}`], { cwd });
  const installed = fs.readdirSync(`${cwd}/node_modules`).filter((name) => !name.startsWith("."));
  assert.deepEqual(installed, ["@latigo"]);
  assert(fs.existsSync(`${cwd}/node_modules/@latigo/sdk/dist/generated/types.d.ts`));

  const script = `import { spawn } from "@latigo/sdk/node";
    const latigo = await spawn({ command: process.argv[1] });
    console.log((await (await latigo.startThread()).run("go")).finalResponse);
    await latigo.close();`;
  const { stdout } = await run(process.execPath, ["--input-type=module", "--eval", script, command], { cwd, env });
  assert.equal(stdout, "installed\n");
});
