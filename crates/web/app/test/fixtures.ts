// A real `latigo serve` with a scripted model, and the steps that many tests take on its page.

import { test as base, expect, type Page } from "@playwright/test";
import { type Listening, Stage } from "../../../client/typescript/test/stage.js";

export * from "../../../client/typescript/test/model.js";

export const test = base.extend<{ stage: Stage; server: Listening }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
  async stage({}, use) {
    const stage = await Stage.set();
    await use(stage);
    await stage.clear();
  },
  server: async ({ stage }, use) => use(await stage.serve()),
  /** Every test also fails on an exception, a breach of the page's policy, or a request to another host. */
  async page({ page }, use) {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on(
      "console",
      (message) => /Content.Security.Policy|Trusted/.test(message.text()) && faults.push(message.text()),
    );
    page.on(
      "request",
      (request) => /^(http:\/\/127\.0\.0\.1:|data:)/.test(request.url()) || faults.push(request.url()),
    );
    await use(page);
    expect(faults).toEqual([]);
  },
});

export async function send(page: Page, text: string): Promise<void> {
  const box = page.locator('.pane[data-focused="true"]').getByRole("textbox", { name: "Message" });
  await box.fill(text);
  await box.press("Enter");
}

export const button = (page: Page, name: string | RegExp) => page.getByRole("button", { name, exact: true });
export const timeline = (page: Page) => page.getByRole("feed");

/** A wait in a model's reply, and what ends it. */
export function pause(): [Promise<void>, () => void] {
  let end = (): void => {};
  return [new Promise((resolve) => (end = resolve)), end];
}
