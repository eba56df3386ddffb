// The SDK's other transport. The app itself uses the one over HTTP.

import { expect } from "@playwright/test";
import { build } from "esbuild";
import { test } from "./fixtures.js";

test("a page can use the SDK over a WebSocket", async ({ page, stage }) => {
  const { url, token } = await stage.listen();
  const { outputFiles } = await build({
    stdin: { contents: 'export * from "@latigo/sdk"', resolveDir: "." },
    bundle: true,
    globalName: "sdk",
    write: false,
  });
  await page.goto(`${url.replace("ws", "http")}/healthz`);
  await page.addScriptTag({ content: outputFiles[0]?.text });
  const run = async (options: { url: string; token: string }) => {
    const { Latigo, remoteTransport } = (globalThis as unknown as { sdk: typeof import("@latigo/sdk") }).sdk;
    const latigo = await Latigo.connect(remoteTransport(options.url, options));
    return (await (await latigo.startThread()).run("go")).finalResponse;
  };
  expect(await page.evaluate(run, { url, token })).toBe("done");
  await expect(page.evaluate(run, { url, token: "a-wrong-token" })).rejects.toThrow("the token is missing or wrong");
});
