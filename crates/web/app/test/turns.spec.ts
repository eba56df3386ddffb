// Turns, as a user has them in a browser.

import fs from "node:fs";
import { expect } from "@playwright/test";
import { button, call, escalated, patch, pause, say, send, test, think, timeline } from "./fixtures.js";

test("a reload in mid-turn loses nothing and doubles nothing", async ({ page, stage, server }) => {
  const [paused, goOn] = pause();
  const plan = call("update_plan", { plan: [{ step: "Make the file", status: "in_progress" }] });
  stage.script.main.push([think("Pondering"), plan], [say("one ", "two ", paused, "three"), escalated("touch made")]);
  await page.goto(server.url);
  await send(page, "count");
  const messages = timeline(page).locator(".agent-message");
  await expect(messages).toHaveText(["one two"]);
  await page.reload();
  await expect(messages).toHaveText(["one two"]);
  await expect(page.getByRole("group", { name: "Plan" })).toContainText("Make the file");
  await expect(page.getByTitle("Context and tokens")).toBeVisible();

  goOn();
  await expect(button(page, "Allow once")).toBeVisible();
  await page.reload();
  await button(page, "Allow once").click();
  await expect(timeline(page)).toContainText("Done after");
  await expect(messages).toHaveText(["one two three", "done"]);
  const live = await timeline(page).getByRole("article").allTextContents();
  await page.reload();
  await expect(timeline(page).getByRole("article")).toHaveText(live);
  expect(stage.exists("made")).toBe(true);
});

test("markup from a model, a command or a user stays text", async ({ page, stage, server }) => {
  const markup = '<img src=x onerror="document.title=1"><script>document.title=1</script><b>bold</b>';
  const links = "[run](javascript:alert(1)) ![pixel](https://example.invalid/p.png) [site](https://example.invalid/)";
  fs.writeFileSync(`${stage.process.cwd}/page.html`, markup);
  const answer = say(`<div>${markup}</div>\n\nInline ${markup} ${links}\n\n\`\`\`html\n${markup}\n\`\`\``);
  stage.script.main.push(call("exec_command", { cmd: "cat page.html" }), answer);
  await page.goto(server.url);
  await send(page, markup);
  await expect(timeline(page)).toContainText("Done after");
  await button(page, /page\.html/).click();

  for (const place of [".user-message", ".output", ".literal", ".code-block", ".thread-title", ".entry"]) {
    await expect(page.locator(place)).toContainText(markup);
  }
  await expect(page.locator(".panes, .entry").locator("img, script, b")).toHaveCount(0);
  const targets = await timeline(page)
    .locator("a")
    .evaluateAll((all) => all.map((link) => link.getAttribute("href")));
  expect(targets).toEqual(["https://example.invalid/p.png", "https://example.invalid/"]);
  await expect(page).toHaveTitle("Latigo");
});

test("a turn is steered and stopped", async ({ page, stage, server }) => {
  const [paused, goOn] = pause();
  stage.script.main.push(say("Starting", paused), say("Changing course", pause()[0]));
  await page.goto(server.url);
  await send(page, "begin");
  await expect(timeline(page)).toContainText("Starting");
  await send(page, "use tabs");
  await expect(page.locator(".queued")).toHaveText("use tabs");
  goOn();
  await expect(timeline(page)).toContainText("Changing course");
  expect(stage.requests[1]).toContain("use tabs");
  await page.keyboard.press("Control+.");
  await expect(timeline(page)).toContainText("Stopped after");
});

test("the pickers and an image reach the agent, and its patch is in the changes", async ({ page, stage, server }) => {
  fs.mkdirSync(`${stage.process.cwd}/inner`);
  stage.script.main.push(patch("*** Add File: hello.py\n+print('hello')"));
  await page.goto(server.url);
  await button(page, /^Folder: /).click();
  await button(page, "inner").click();
  await button(page, "Use this folder").click();
  await page.getByRole("combobox", { name: "Policy" }).selectOption("Ask first");
  await page.getByRole("combobox", { name: "Effort" }).selectOption("high");
  await page.getByRole("combobox", { name: "Model" }).selectOption("Another model…");
  await page.keyboard.type("gpt-5.4\n");
  const buffer = await page.screenshot({ clip: { x: 0, y: 0, width: 40, height: 40 } });
  await page.locator("input[type=file]").setInputFiles({ name: "corner.png", mimeType: "image/png", buffer });
  await expect(page.getByAltText("Attached")).toBeVisible();
  await send(page, "write it");

  await expect(page.getByRole("region", { name: "Make these changes?" })).toContainText("print('hello')");
  await button(page, "Allow once").click();
  await expect(timeline(page)).toContainText("Done after");
  await expect(timeline(page).getByAltText("Attached")).toBeVisible();
  expect(JSON.parse(stage.requests[0] ?? "")).toMatchObject({ model: "gpt-5.4", reasoning: { effort: "high" } });
  expect(stage.requests[0]).toContain("data:image/png;base64,");
  expect(stage.exists("inner/hello.py")).toBe(true);
  await button(page, "Changes").click();
  await expect(page.getByRole("complementary")).toContainText(/1 file.*hello\.py.*print\('hello'\)/);
});

test("what a command changed is in the changes, and can be undone and redone", async ({ page, stage, server }) => {
  fs.writeFileSync(`${stage.process.cwd}/old notes.txt`, "keep me\n");
  stage.script.main.push(call("exec_command", { cmd: "rm 'old notes.txt'; echo fresh > new.txt" }));
  await page.goto(server.url);
  await page.getByRole("combobox", { name: "Policy" }).selectOption("Workspace");
  await send(page, "tidy up");
  await expect(timeline(page)).toContainText("Done after");
  await button(page, "Changes").click();
  await expect(page.getByRole("complementary")).toContainText(/2 files.*new\.txt.*fresh.*old notes\.txt.*keep me/);
  await button(page, "Undo the last turn's changes").click();
  await expect(page.getByRole("dialog")).toContainText(/new\.txtRemoved.*old notes\.txtRestored/);
  await button(page, "Undo").click();
  await expect(page.getByRole("dialog", { name: "Undone" })).toBeVisible();
  expect([stage.exists("old notes.txt"), stage.exists("new.txt")]).toEqual([true, false]);
  await page.keyboard.press("Escape");
  await button(page, "Redo").click();
  await expect(page.getByRole("dialog", { name: "Redone" })).toBeVisible();
  expect(stage.exists("new.txt")).toBe(true);
});

test("the page finds its way back to a server that was killed", async ({ page, stage, server }) => {
  stage.script.main.push(escalated("touch never"), say("Back again"));
  await page.goto(server.url);
  await send(page, "begin");
  await expect(button(page, "Allow once")).toBeVisible();
  await server.stop("SIGKILL");
  await expect(page.getByText("Reconnecting…")).toBeVisible();
  await stage.serve(server.port);
  await expect(timeline(page)).toContainText("Stopped");
  await expect(button(page, "Allow once")).toBeHidden();
  await send(page, "again");
  await expect(timeline(page)).toContainText("Back again");
});

test("the demo runs to its end", async ({ page, stage }) => {
  await page.goto((await stage.serve(0, "--demo")).url);
  await send(page, "Fix the failing test");
  await button(page, "Allow once").click();
  await expect(timeline(page)).toContainText("Fixed and installed");
  await expect(timeline(page).getByText("Done after")).toBeInViewport();
  expect(stage.requests).toEqual([]);
});

test("a turn that fails says why, and a thread that cannot go on is still read", async ({ page, stage, server }) => {
  stage.script.main.push(400);
  await page.goto(server.url);
  await send(page, "begin");
  await expect(page.getByRole("alert")).toContainText("no such widget");
  fs.rmSync(stage.process.cwd, { recursive: true });
  await page.reload();
  await expect(page.getByRole("alert")).toContainText(["no such widget", stage.process.cwd]);
  fs.mkdirSync(stage.process.cwd);
  await button(page, "Try again").click();
  await expect(page.getByRole("textbox", { name: "Message" })).toBeVisible();
});

test("with no model set up, the page says what is missing", async ({ page, stage }) => {
  fs.rmSync(`${stage.home}/config.toml`);
  await page.goto((await stage.serve()).url);
  await send(page, "begin");
  await expect(page.getByRole("alert").first()).toContainText("OPENAI_API_KEY");
});

test("output that is too long to follow says so until its end comes", async ({ page, stage, server }) => {
  const cmd = "seq 200000; until [ -e go ]; do sleep 0.02; done; echo THE END";
  stage.script.main.push(call("exec_command", { cmd, yield_time_ms: 30_000 }));
  await page.goto(server.url);
  await send(page, "count");
  await expect(page.locator(".output")).toContainText("too long to follow");
  fs.writeFileSync(`${stage.process.cwd}/go`, "");
  await expect(timeline(page)).toContainText("Done after");
  await button(page, /seq 200000/).click();
  await expect(page.locator(".output")).toHaveText(/THE END\s*$/);
});
