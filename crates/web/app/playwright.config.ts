// The browser is the system's own Chromium: the one that $CHROMIUM names, the one on the PATH, or a Mac's Chrome.

import fs from "node:fs";
import path from "node:path";
import { defineConfig } from "@playwright/test";

const MAC_CHROME = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";
const folders = process.env.PATH?.split(path.delimiter) ?? [];
const onPath = folders.flatMap((folder) => ["chromium", "chromium-browser"].map((name) => path.join(folder, name)));
const executablePath = process.env.CHROMIUM ?? [...onPath, MAC_CHROME].find((file) => fs.existsSync(file));
if (!executablePath) throw new Error("there is no chromium on the PATH; install it, or set CHROMIUM to its path");

export default defineConfig({
  testDir: "test",
  reporter: "list",
  workers: 1,
  timeout: 120_000,
  expect: { timeout: 30_000 },
  use: { actionTimeout: 30_000, launchOptions: { executablePath, args: ["--disable-gpu", "--disable-quic"] } },
});
