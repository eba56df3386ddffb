// The client for `@modelcontextprotocol/conformance`: node conformance.mjs LATIGO SERVER_URL
// It plays a user of `latigo app-server`, and that user's browser. All of MCP and OAuth is Latigo's.
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

const [latigo, url] = process.argv.slice(2);
const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const MAX_LOGINS = 3;

const oauth = {
  client_id: context.client_id,
  client_secret: context.client_secret,
  client_metadata_url: "https://conformance-test.local/client-metadata.json",
  grant: scenario.includes("client-credentials") ? "client_credentials" : undefined,
};
const keys = Object.entries(oauth).filter(([, value]) => value).map(([key, value]) => `oauth.${key} = ${JSON.stringify(value)}`);
const home = mkdtempSync(join(tmpdir(), "latigo-conformance-"));
writeFileSync(join(home, "config.toml"), ["[mcp_servers.s]", `url = "${url}"`, ...keys].join("\n"));

const server = spawn(latigo, ["app-server"], { env: { LATIGO_HOME: home }, stdio: ["pipe", "pipe", "inherit"] });
const messages = new EventEmitter();
const send = (message) => server.stdin.write(`${JSON.stringify(message)}\n`);
createInterface({ input: server.stdout }).on("line", (line) => {
  const message = JSON.parse(line);
  if (message.method === "mcpServer/elicitation/request") send({ id: message.id, result: accept(message.params) });
  else messages.emit(message.method ?? `answer ${message.id}`, message);
});

let lastId = 0;
async function request(method, params) {
  send({ id: ++lastId, method, params });
  const [{ result, error }] = await once(messages, `answer ${lastId}`);
  if (error) throw new Error(error.message);
  return result;
}

/** A value for each member that `schema` requires and has no default for. */
function sample(schema) {
  const samples = { string: "text", number: 1, integer: 1, boolean: true, array: [], object: {} };
  const needed = (schema?.required ?? []).filter((name) => schema.properties[name].default === undefined);
  return Object.fromEntries(needed.map((name) => [name, samples[schema.properties[name].type]]));
}

const accept = ({ requestedSchema }) => ({ action: "accept", content: sample(requestedSchema) });

async function logIn() {
  const { authorizationUrl } = await request("mcpServer/oauth/login", { name: "s" });
  const [[{ params }]] = await Promise.all([once(messages, "mcpServer/oauthLogin/completed"), fetch(authorizationUrl)]);
  if (!params.success) throw new Error(params.error);
}

async function useServer(threadId) {
  const [{ tools, toolsError, resources }] = (await request("mcpServerStatus/list", { threadId })).data;
  if (toolsError) throw new Error(toolsError);
  // The scenario on JSON Schema has the client hand one tool's schema back through another.
  const echo = tools.json_schema_echo && [{ name: "json_schema_echo", arguments: { schema: tools.json_schema_2020_12_tool.inputSchema } }];
  const each = Object.values(tools).map(({ name, inputSchema }) => ({ name, arguments: sample(inputSchema) }));
  for (const call of context.toolCalls ?? echo ?? each) {
    // Some scenarios list a tool that they do not serve.
    await request("mcpServer/tool/call", { threadId, server: "s", tool: call.name, arguments: call.arguments }).catch((error) => {
      if (!error.message.includes("error -32601")) throw error;
    });
  }
  for (const { uri } of resources) await request("mcpServer/resource/read", { threadId, server: "s", uri });
}

try {
  await request("initialize", { clientInfo: { name: "conformance", version: "1" } });
  const { thread } = await request("thread/start", { cwd: home, ephemeral: true });
  for (let logins = 0; ; logins++) {
    try {
      await useServer(thread.id);
      break;
    } catch (error) {
      if (logins === MAX_LOGINS || !error.message.includes("needs a login")) throw error;
      await logIn();
    }
  }
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
server.stdin.end();
await once(server, "exit");
rmSync(home, { recursive: true });
