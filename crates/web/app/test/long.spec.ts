// A thread of 5,000 items. `npm run measure` prints how smooth it is.

import { expect, type Page } from "@playwright/test";
import type { Stage } from "../../../client/typescript/test/stage.js";
import { say, send, test, think, timeline } from "./fixtures.js";

/** Each turn is the user's message and this many items of the agent's. */
const REPLY_ITEMS = 499;

async function grow(page: Page, stage: Stage, turns: number): Promise<void> {
  const code = '```rust\nfn main() {\n    println!("hello");\n}\n```';
  const item = (index: number) =>
    [think("**Weighing it**\n\nUp."), say("A line with `code` and **stress**."), say(`- one\n- two\n\n${code}`)][
      index % 3
    ];
  for (let turn = 1; turn <= turns; turn++) {
    const items = Array.from({ length: REPLY_ITEMS - 1 }, (_, index) => item(index) ?? []).flat();
    stage.script.main.push([...items, say(`End of turn ${turn}.`)]);
    await send(page, `Turn ${turn}`);
    await expect(timeline(page)).toContainText(`End of turn ${turn}.Done after`);
  }
}

test("only the rows in sight have elements, and the end is followed until the user scrolls", async ({
  page,
  stage,
  server,
}) => {
  await page.goto(server.url);
  await grow(page, stage, 1);
  await page.reload();
  await expect(page.getByText("End of turn 1.")).toBeInViewport();
  expect(await page.getByRole("article").count()).toBeLessThan(60);
  await timeline(page).evaluate((element) => element.scrollTo(0, 0));
  await expect(timeline(page).getByText("Turn 1", { exact: true })).toBeInViewport();
  await page.getByRole("button", { name: "Go to the end" }).click();
  await expect(page.getByText("End of turn 1.")).toBeInViewport();
});

/** The times between `count` frames, each of which scrolls by `step` pixels. */
async function frames(page: Page, count: number, step: number): Promise<string> {
  const times = await timeline(page).evaluate(
    async (element, [count = 0, step = 0]) => {
      const stamps: number[] = [];
      while (stamps.push(await new Promise(requestAnimationFrame)) <= count) if (step) element.scrollBy(0, step);
      return stamps.slice(1).map((stamp, index) => stamp - (stamps[index] ?? 0));
    },
    [count, step],
  );
  const at = (part: number) => times.toSorted((a, b) => a - b)[Math.ceil(part * count) - 1]?.toFixed(1);
  return `median ${at(0.5)} ms, p95 ${at(0.95)} ms, longest ${at(1)} ms`;
}

test("5,000 items @measure", async ({ page, stage, server }) => {
  await page.goto(server.url);
  await grow(page, stage, 10);
  const start = performance.now();
  await page.reload();
  await page.waitForFunction(() => document.body.textContent?.includes("End of turn 10."));
  console.log(`open: ${Math.round(performance.now() - start)} ms`);
  await expect(page.getByRole("article").first()).toHaveAttribute("aria-setsize", "5010");
  console.log(`elements: ${await page.locator("*").count()}`);
  console.log(`frames while scrolling 100 px a frame: ${await frames(page, 300, -100)}`);

  const words = Array.from({ length: 700 }, (_, index) => [index % 50 ? "word " : "\n\nStreaming ", 10]);
  stage.script.main.push(say(...words.flat()));
  await send(page, "stream");
  await expect(timeline(page)).toContainText("Streaming");
  console.log(`frames while 100 deltas a second arrive: ${await frames(page, 300, 0)}`);
});
