// What a thread runs with, in the terms that the pickers offer.

import type { protocol } from "@latigo/sdk";
import { signal } from "@preact/signals";
import { request } from "./session.js";

export interface Settings {
  cwd: string;
  model: string;
  effort: string | null;
  policy: Policy;
  mode: protocol.ModeKind;
}

export interface Policy {
  label: string;
  description: string;
  /** The name of a permission profile. */
  permissions: string;
  approvalPolicy: protocol.ReportedApprovalPolicy;
}

export const POLICIES: readonly Policy[] = [
  {
    label: "Read only",
    description: "Reads anything, and asks before it changes something",
    permissions: ":read-only",
    approvalPolicy: "on-request",
  },
  {
    label: "Ask first",
    description: "Asks before every edit, and every command that is not a plain read",
    permissions: ":workspace",
    approvalPolicy: "untrusted",
  },
  {
    label: "Workspace",
    description: "Works freely in the folder, and asks before it leaves the sandbox",
    permissions: ":workspace",
    approvalPolicy: "on-request",
  },
  {
    label: "Full access",
    description: "No sandbox, and no questions",
    permissions: ":danger-full-access",
    approvalPolicy: "never",
  },
];

/** By each name that a sandbox goes by, in the config or on the wire. */
const PROFILES: Record<string, string> = {
  readOnly: ":read-only",
  "read-only": ":read-only",
  workspaceWrite: ":workspace",
  "workspace-write": ":workspace",
  dangerFullAccess: ":danger-full-access",
  "danger-full-access": ":danger-full-access",
};

export const models = signal<readonly protocol.Model[]>([]);

export function policyOf(sandbox: string, approvalPolicy: protocol.ReportedApprovalPolicy): Policy {
  const permissions = PROFILES[sandbox] ?? sandbox;
  const preset = POLICIES.find((known) => known.permissions === permissions && known.approvalPolicy === approvalPolicy);
  const approvals = typeof approvalPolicy === "string" ? approvalPolicy : "granular";
  const label = `${permissions.replace(":", "")}, ${approvals}`;
  return preset ?? { label, description: "Set in the config, or by another client", permissions, approvalPolicy };
}

export function settingsOf(wire: protocol.ThreadSettings): Settings {
  const { cwd, model, effort, sandboxPolicy, approvalPolicy, collaborationMode } = wire;
  return { cwd, model, effort, policy: policyOf(sandboxPolicy.type, approvalPolicy), mode: collaborationMode.mode };
}

export function overridesOf({ policy, mode, ...plain }: Partial<Settings>) {
  return {
    ...plain,
    permissions: policy?.permissions,
    approvalPolicy: policy?.approvalPolicy,
    // With no model named, a change of mode leaves the rest alone.
    collaborationMode: mode && { mode, settings: { model: "" } },
  };
}

/** What a new thread would get in `folder`, or else in the server's own. */
export async function defaultSettings(folder: string | undefined): Promise<Settings> {
  // This is the one answer that names the server's folder.
  const cwd = folder ?? (await request("hooks/list")).data[0]?.cwd ?? "/";
  const { config } = await request("config/read", { cwd });
  const text = (key: string) => (typeof config[key] === "string" ? config[key] : undefined);
  const approvals = (config.approval_policy ?? "on-request") as protocol.ReportedApprovalPolicy;
  return {
    cwd,
    model: text("model") ?? "",
    effort: text("model_reasoning_effort") ?? null,
    policy: policyOf(text("default_permissions") ?? text("sandbox_mode") ?? "read-only", approvals),
    mode: "default",
  };
}

export async function loadModels(): Promise<void> {
  if (models.value.length > 0) return;
  models.value = (await request("model/list")).data;
}
