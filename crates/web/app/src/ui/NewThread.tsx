// The page on which a thread is begun.

import { useSignal } from "@preact/signals";
import { Menu } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { startThread } from "../state/conversations.js";
import { draftOf } from "../state/drafts.js";
import { isListOpen } from "../state/route.js";
import { defaultSettings, type Settings } from "../state/settings.js";
import { attempt } from "../state/toasts.js";
import { Composer } from "./Composer.js";
import { IconButton } from "./controls.js";
import { Pickers } from "./Pickers.js";

export function NewThread() {
  const [chosen, defaults] = [useSignal<Partial<Settings>>({}), useSignal<Settings | undefined>(undefined)];
  const { cwd } = chosen.value;
  useEffect(() => void attempt(defaultSettings(cwd).then((found) => (defaults.value = found))), [cwd, defaults]);
  return (
    <section class="pane new-thread" data-focused="true" aria-label="New thread">
      <header>
        <IconButton icon={Menu} label="Threads" class="narrow-only" onClick={() => (isListOpen.value = true)} />
      </header>
      <div class="column">
        <h1>What shall we work on?</h1>
        <Composer
          draft={draftOf("new")}
          placeholder="Describe a task, or paste an image"
          takesFocus
          onSend={(input) => startThread(chosen.value, input)}
        >
          {defaults.value && (
            <Pickers
              settings={{ ...defaults.value, ...chosen.value }}
              onChange={(changes) => (chosen.value = { ...chosen.value, ...changes })}
            />
          )}
        </Composer>
        <p class="hint">{(chosen.value.policy ?? defaults.value?.policy)?.description}</p>
      </div>
    </section>
  );
}
