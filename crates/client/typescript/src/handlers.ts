// The callbacks that answer the server's requests, and what is answered where there is none.

import { messageOf } from "./errors.js";
import type * as wire from "./generated/index.js";

export interface Context {
  /** Aborted when the request is over: answered, withdrawn by an interrupt, or cut off with the connection. */
  signal: AbortSignal;
  /** The item that the request is about. For a file change it has the diff. */
  item: wire.ThreadItem | undefined;
}

type Handler<Params, Answer> = (params: Params, context: Context) => Answer | Promise<Answer>;

/**
 * The turn waits for each answer. A request with no callback is declined. If a callback throws, the request is declined
 * too, and the run is interrupted and fails with what was thrown.
 */
export interface Handlers {
  onCommandApproval?: Handler<wire.CommandApprovalParams, wire.Decision>;
  onFileChangeApproval?: Handler<wire.FileChangeApprovalParams, wire.Decision>;
  /** Returns the part of `params.permissions` that is granted. */
  onPermissionsApproval?: Handler<wire.PermissionsApprovalParams, wire.PermissionsResponse>;
  /** Returns the answers by the id of each question. */
  onQuestions?: Handler<wire.UserInputParams, Record<string, string | string[]>>;
  /** An MCP server's form or link, or the approval of a call of its tool. */
  onElicitation?: Handler<wire.McpElicitationParams, wire.McpElicitationResponse>;
}

/** A tool that the model can call and this process runs. */
export interface Tool {
  description: string;
  /** The JSON Schema of the arguments. Nothing checks that the model has kept to it. */
  inputSchema: object;
  /** The model reads what this returns, or the message of what it throws. */
  run: Handler<unknown, string | wire.ToolContent[]>;
}

export interface ThreadHandlers extends Handlers {
  /** By name. The thread stores their descriptions, but after a resume only the ones given again can run. */
  tools?: Record<string, Tool>;
}

type Results = wire.ServerRequestResults;

const CALLBACKS = {
  "item/commandExecution/requestApproval": "onCommandApproval",
  "item/fileChange/requestApproval": "onFileChangeApproval",
  "item/permissions/requestApproval": "onPermissionsApproval",
  "item/tool/requestUserInput": "onQuestions",
  "mcpServer/elicitation/request": "onElicitation",
} as const;

export function hasCallback({ method, params }: wire.ServerRequest, layers: readonly ThreadHandlers[]): boolean {
  if (method === "item/tool/call") return layers.some(({ tools }) => tools && Object.hasOwn(tools, params.tool));
  return layers.some((layer) => layer[CALLBACKS[method]]);
}

/** Takes the callback from the first of `layers` that has one. Gives nothing for a method that is not known here. */
export async function answer(
  request: wire.ServerRequest,
  layers: readonly ThreadHandlers[],
  context: Context,
): Promise<Results[keyof Results] | undefined> {
  const handler = <K extends keyof Handlers>(name: K): Handlers[K] => layers.find((layer) => layer[name])?.[name];
  switch (request.method) {
    case "item/commandExecution/requestApproval":
      return { decision: (await handler("onCommandApproval")?.(request.params, context)) ?? "decline" };
    case "item/fileChange/requestApproval":
      return { decision: (await handler("onFileChangeApproval")?.(request.params, context)) ?? "decline" };
    case "item/permissions/requestApproval":
      return (await handler("onPermissionsApproval")?.(request.params, context)) ?? { permissions: {} };
    case "mcpServer/elicitation/request":
      return (await handler("onElicitation")?.(request.params, context)) ?? { action: "decline" };
    case "item/tool/requestUserInput": {
      const given = Object.entries((await handler("onQuestions")?.(request.params, context)) ?? {});
      return { answers: Object.fromEntries(given.map(([id, answers]) => [id, { answers: [answers].flat() }])) };
    }
    case "item/tool/call":
      return callTool(request.params, layers, context);
    default:
      request satisfies never;
      return undefined;
  }
}

async function callTool(
  { tool: name, arguments: input }: wire.DynamicToolCallParams,
  layers: readonly ThreadHandlers[],
  context: Context,
): Promise<wire.DynamicToolCallResponse> {
  const tool = layers.find(({ tools }) => tools && Object.hasOwn(tools, name))?.tools?.[name];
  try {
    if (!tool) throw new Error(`the client has no tool called ${name}`);
    const output = await tool.run(input, context);
    return { success: true, contentItems: typeof output === "string" ? [{ type: "inputText", text: output }] : output };
  } catch (error) {
    return { success: false, contentItems: [{ type: "inputText", text: messageOf(error) }] };
  }
}

export function toolSpecs(tools: ThreadHandlers["tools"]): wire.DynamicToolSpec[] | undefined {
  return (
    tools && Object.entries(tools).map(([name, { description, inputSchema }]) => ({ name, description, inputSchema }))
  );
}
