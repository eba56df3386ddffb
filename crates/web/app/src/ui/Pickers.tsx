// The choice of folder, model, effort, policy and mode.

import { useSignal } from "@preact/signals";
import { Box, Folder, Gauge, ListChecks, type LucideIcon, Shield, ShieldOff } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { loadModels, models, POLICIES, type Settings } from "../state/settings.js";
import { attempt } from "../state/toasts.js";
import { baseName } from "../text/format.js";
import { Dialog } from "./controls.js";
import { FolderDialog } from "./FolderDialog.js";

const OTHER_MODEL = "Another model…";

export function Pickers({ settings, onChange }: { settings: Settings; onChange(changes: Partial<Settings>): void }) {
  const isBrowsing = useSignal(false);
  const isNamingModel = useSignal(false);
  useEffect(() => void attempt(loadModels()), []);
  const { cwd, policy, mode } = settings;
  const model = models.value.find((known) => (settings.model ? known.model === settings.model : known.isDefault));
  const efforts = model?.supportedReasoningEfforts.map(({ reasoningEffort }) => reasoningEffort) ?? [];
  return (
    <>
      <button
        type="button"
        class="picker"
        aria-label={`Folder: ${cwd}`}
        title={cwd}
        onClick={() => (isBrowsing.value = true)}
      >
        <Folder /> <span>{baseName(cwd)}</span>
      </button>
      <Picker
        icon={Box}
        label="Model"
        value={model?.model ?? settings.model}
        options={[...models.value.map((known) => known.model), OTHER_MODEL]}
        onChange={(chosen) => {
          isNamingModel.value = chosen === OTHER_MODEL;
          if (!isNamingModel.value) onChange({ model: chosen });
        }}
      />
      {efforts.length > 0 && (
        <Picker
          icon={Gauge}
          label="Effort"
          value={settings.effort ?? model?.defaultReasoningEffort ?? ""}
          options={efforts}
          onChange={(effort) => onChange({ effort })}
        />
      )}
      <Picker
        icon={policy.permissions === ":danger-full-access" ? ShieldOff : Shield}
        label="Policy"
        hint={policy.description}
        value={policy.label}
        options={POLICIES.map(({ label }) => label)}
        onChange={(chosen) => onChange({ policy: POLICIES.find(({ label }) => label === chosen) ?? policy })}
      />
      <button
        type="button"
        class="picker"
        title="The agent looks, asks and proposes, and writes nothing"
        aria-pressed={mode === "plan"}
        onClick={() => onChange({ mode: mode === "plan" ? "default" : "plan" })}
      >
        <ListChecks /> <span>Plan first</span>
      </button>
      {isNamingModel.value && (
        <ModelDialog onChoose={(name) => onChange({ model: name })} onClose={() => (isNamingModel.value = false)} />
      )}
      {isBrowsing.value && (
        <FolderDialog
          start={cwd}
          onChoose={(folder) => onChange({ cwd: folder })}
          onClose={() => (isBrowsing.value = false)}
        />
      )}
    </>
  );
}

/** Not every service lists its models. */
function ModelDialog({ onChoose, onClose }: { onChoose(name: string): void; onClose(): void }) {
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    onChoose(String(new FormData(event.target as HTMLFormElement).get("name")).trim());
    onClose();
  };
  return (
    <Dialog title="Model" onClose={onClose}>
      <form onSubmit={submit}>
        <input name="name" aria-label="The model's name" pattern=".*\S.*" spellcheck={false} required autofocus />
        <footer>
          <button type="submit" class="button primary">
            Use this model
          </button>
        </footer>
      </form>
    </Dialog>
  );
}

interface PickerProps {
  icon: LucideIcon;
  label: string;
  hint?: string;
  value: string;
  options: readonly string[];
  onChange(value: string): void;
}

/** The browser's own `select` lies unseen on top, so that each device shows its own kind of list. */
function Picker({ icon: Icon, label, hint, value, options, onChange }: PickerProps) {
  return (
    <div class="picker" title={hint ?? label}>
      <Icon /> <span>{value}</span>
      <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {(options.includes(value) ? options : [value, ...options]).map((option) => (
          <option key={option} value={option}>
            {option}
          </option>
        ))}
      </select>
    </div>
  );
}
