// Signing in, and finding one's way among threads.

import { expect } from "@playwright/test";
import { button, escalated, pause, say, send, test, timeline } from "./fixtures.js";

test("only the link signs a browser in, and its token leaves the address", async ({ page, server }) => {
  await page.goto(`http://127.0.0.1:${server.port}/`);
  await page.getByLabel("Link or token").fill("a-wrong-token");
  await button(page, "Sign in").click();
  await expect(page.getByRole("alert")).toContainText("the token is missing or wrong");
  await page.goto(server.url);
  await expect(page.getByRole("textbox", { name: "Message" })).toBeVisible();
  expect(page.url()).not.toContain(server.token);
  await button(page, "Sign out").click();
  await expect(button(page, "Sign in")).toBeVisible();
});

test("a thread is renamed, forked, found, archived and restored", async ({ page, stage, server }) => {
  stage.script.main.push(say("First answer"), say("Second answer"));
  const titles = page.locator(".entry .title");
  const rename = async (name: string): Promise<void> => {
    await page.getByTitle("Rename").click();
    await page.getByRole("textbox", { name: "Name" }).fill(name);
    await page.keyboard.press("Enter");
    await expect(page.getByTitle("Rename")).toHaveText(name);
  };
  await page.goto(server.url);
  await send(page, "hello");
  await expect(timeline(page)).toContainText("Done after");
  await rename("Original");
  const address = page.url();
  await button(page, "Fork").click();
  await expect(page).not.toHaveURL(address);
  await send(page, "go on");
  await expect(timeline(page).locator(".agent-message")).toHaveText(["First answer", "Second answer"]);
  await rename("Copy");

  await page.keyboard.press("Control+k");
  await expect(page.getByRole("searchbox")).toBeFocused();
  await page.keyboard.type("Orig");
  await expect(titles).toHaveText(["Original"]);
  await page.keyboard.press("Enter");
  await expect(timeline(page).locator(".agent-message")).toHaveText(["First answer"]);
  await page.getByRole("searchbox").clear();
  await button(page, "Archive").click();
  await expect(titles).toHaveText(["Copy"]);
  await button(page, "Archived threads").click();
  await page.getByRole("link", { name: /Original/ }).click();
  await button(page, "Restore").click();
  await send(page, "still there?");
  await expect(timeline(page).locator(".agent-message")).toHaveText(["First answer", "done"]);
});

test("two agents are watched at once", async ({ page, stage, server }) => {
  const [paused, goOn] = pause();
  stage.script.main.push(say("Slow ", paused, "and steady"), escalated("touch made"));
  await page.goto(server.url);
  await send(page, "first task");
  await expect(timeline(page)).toContainText("Slow");
  await button(page, "New thread").click();
  await send(page, "second task");
  await expect(button(page, "Allow once")).toBeVisible();
  await page.getByRole("link", { name: /first task.*Working/ }).click({ modifiers: ["Shift"] });
  await expect(timeline(page)).toContainText(["second task", "Slow"]);
  goOn();
  await button(page, "Allow once").click();
  await expect(timeline(page).locator(".agent-message")).toHaveText(["done", "Slow and steady"]);
});

test.describe("on a phone", () => {
  test.use({ viewport: { width: 390, height: 760 }, isMobile: true, hasTouch: true });

  test("a turn is begun and approved, and the list opens", async ({ page, stage, server }) => {
    stage.script.main.push(escalated(`touch made # ${"long".repeat(50)}`));
    await page.goto(server.url);
    await page.getByRole("textbox", { name: "Message" }).fill("from the train");
    await button(page, "Send").tap();
    await expect(button(page, "Allow once")).toBeInViewport({ ratio: 1 });
    await button(page, "Allow once").tap();
    await expect(timeline(page)).toContainText("Done after");
    await button(page, "Threads").tap();
    await expect(page.getByRole("link", { name: /from the train/ })).toBeVisible();
  });
});
