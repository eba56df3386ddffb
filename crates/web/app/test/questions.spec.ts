// What the agent asks, and how the user answers.

import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { expect } from "@playwright/test";
import { button, call, escalated, say, send, test, timeline } from "./fixtures.js";

test("approvals are answered once, for a prefix, or with no", async ({ page, stage, server }) => {
  const touch = (name: string) => escalated(`touch ${name}`, { prefix_rule: ["touch"] });
  stage.script.main.push(touch("refused"), touch("once"), touch("always"), touch("unasked"), say("All **done**"));
  await page.goto(server.url);
  await send(page, "make some files");
  const prompt = page.getByRole("region", { name: "Run this command?" });
  for (const [name, choice] of Object.entries({ refused: "No", once: "Allow once", always: "Always allow touch" })) {
    await expect(prompt.locator("pre")).toHaveText(`touch ${name}`);
    await expect(page.getByRole("navigation")).toContainText("Needs you");
    expect(stage.exists(name)).toBe(false);
    await button(page, choice).click();
  }
  await expect(timeline(page).locator("strong")).toHaveText("done");
  expect(["refused", "once", "always", "unasked"].filter((name) => !stage.exists(name))).toEqual(["refused"]);
});

test("a host that is not listed is asked about", async ({ page, stage, server }) => {
  test.skip(process.platform !== "linux", "the allowlist needs Linux");
  const site = http.createServer((_, response) => response.end("THE PAGE")).listen(0, "127.0.0.1");
  await once(site.unref(), "listening");
  const { port } = site.address() as AddressInfo;
  const host = `new.test:${port}`;
  const allowlist = `sandbox.allowed_domains = ['127.0.0.1:${port}']\nsandbox.hosts = { 'new.test' = '127.0.0.1' }\n`;
  fs.appendFileSync(`${stage.home}/config.toml`, allowlist);
  stage.script.main.push(call("exec_command", { cmd: `curl -sS http://${host}/` }));
  await page.goto(server.url);
  await send(page, "fetch it");
  await expect(page.getByRole("region", { name: /^Let it/ })).toContainText(host);
  await button(page, "Allow once").click();
  await expect(timeline(page)).toContainText("Done after");
  expect(JSON.parse(stage.requests[1] ?? "").input.at(-1).output).toContain("THE PAGE");
});

test("the agent's question is answered", async ({ page, stage, server }) => {
  const options = ["Tabs", "Spaces"].map((label) => ({ label, description: `Indent with ${label}` }));
  const questions = [{ id: "indent", header: "Indent", question: "Which kind?", options }];
  stage.script.main.push(call("request_user_input", { questions }));
  await page.goto(server.url);
  await button(page, "Plan first").click();
  await send(page, "plan it");
  await page.getByRole("radio", { name: /^Spaces/ }).check();
  await button(page, "Answer").click();
  await expect(timeline(page)).toContainText("Done after");
  expect(JSON.parse(stage.requests[1] ?? "").input.at(-1).output).toContain("Spaces");
});

test("a sub-agent's approval is asked in its parent, also after a reload", async ({ page, stage, server }) => {
  stage.script.main.push(call("spawn_agent", { message: "help", model: "helper" }), call("wait_agent", {}));
  stage.script.helper.push(escalated("touch made"), say("The child is through"));
  await page.goto(server.url);
  await send(page, "delegate");
  await expect(button(page, "Allow once")).toBeVisible();
  await page.reload();
  await button(page, "from a sub-agent").click();
  await expect(button(page, "Allow once")).toHaveCount(2);
  await button(page, "Allow once").first().click();
  await expect(timeline(page).locator(".agent-message")).toHaveText(["done", "The child is through"]);
  expect(stage.exists("made")).toBe(true);
});

test("wider permissions are granted by keyboard alone", async ({ page, stage, server }) => {
  const permissions = { file_system: { write: [stage.process.cwd] } };
  stage.script.main.push(call("request_permissions", { permissions }), call("exec_command", { cmd: "touch made" }));
  await page.goto(server.url);
  await expect(page.getByRole("textbox", { name: "Message" })).toBeFocused();
  await page.keyboard.type("begin\n");
  await expect(page.getByRole("region", { name: "Let commands do more?" })).toContainText(`Write ${stage.process.cwd}`);
  await expect(button(page, "Allow in this turn")).toBeEnabled();
  for (const key of ["Escape", "a", "Tab", "Enter"]) await page.keyboard.press(key);
  await expect(timeline(page)).toContainText("Done after");
  expect(stage.exists("made")).toBe(true);
});

test("an MCP server's tool is approved, and its form is filled in", async ({ page, stage, server }) => {
  const program = { command: process.execPath, args: [`${import.meta.dirname}/mcp-server.js`], required: true };
  const lines = Object.entries(program).map(([key, value]) => `mcp_servers.shop.${key} = ${JSON.stringify(value)}\n`);
  fs.appendFileSync(`${stage.home}/config.toml`, lines.join(""));
  stage.script.main.push(call("mcp__shop__order", { item: "saddle" }));
  await page.goto(server.url);
  await send(page, "order one");
  await expect(page.getByRole("region", { name: "Call this tool?" })).toContainText("saddle");
  await button(page, "Allow once").click();
  await page.getByRole("combobox", { name: "size" }).selectOption("large");
  await page.getByRole("spinbutton", { name: "count" }).fill("2");
  await button(page, "Answer").click();
  await button(page, /shop\.order/).click();
  await expect(page.locator(".output")).toHaveText('{"size":"large","count":2}');
});
