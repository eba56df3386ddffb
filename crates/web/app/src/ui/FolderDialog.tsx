// Browses the folders of the machine that the agent works on.

import { useSignal } from "@preact/signals";
import { CornerLeftUp, Folder, History } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { request } from "../state/session.js";
import { threads } from "../state/threads.js";
import { messageOf } from "../text/format.js";
import { Dialog } from "./controls.js";

const RECENT_COUNT = 4;

interface Props {
  start: string;
  onChoose(folder: string): void;
  onClose(): void;
}

export function FolderDialog({ start, onChoose, onClose }: Props) {
  const typed = useSignal(start.replace(/\/?$/, "/"));
  const failure = useSignal("");
  // What follows the last slash narrows the list.
  const parent = typed.value.replace(/[^/]*$/, "");
  const prefix = typed.value.slice(parent.length);
  const names = useSubfolders(parent).filter((name) => (prefix ? name.startsWith(prefix) : !name.startsWith(".")));
  const recent = [...new Set(threads.value?.map(({ cwd }) => cwd))].filter((cwd) => cwd !== start);

  const choose = async (path: string): Promise<void> => {
    try {
      if (!(await request("fs/getMetadata", { path })).isDirectory) throw new Error(`${path} is not a folder`);
      onChoose(path.replace(/(.)\/+$/, "$1"));
      onClose();
    } catch (error) {
      failure.value = messageOf(error);
    }
  };
  const submit = (event: Event): void => {
    event.preventDefault();
    void choose(typed.value);
  };
  return (
    <Dialog title="Folder" onClose={onClose}>
      <form class="folders" onSubmit={submit}>
        <input
          aria-label="Path"
          value={typed.value}
          spellcheck={false}
          autofocus
          onInput={(event) => (typed.value = event.currentTarget.value)}
        />
        <div class="choices">
          {recent.slice(0, RECENT_COUNT).map((cwd) => (
            <button type="button" key={cwd} onClick={() => choose(cwd)}>
              <History /> {cwd}
            </button>
          ))}
          {parent.length > 1 && (
            <button type="button" aria-label="Up" onClick={() => (typed.value = parent.replace(/[^/]*\/$/, ""))}>
              <CornerLeftUp /> ..
            </button>
          )}
          {names.map((name) => (
            <button type="button" key={name} onClick={() => (typed.value = `${parent}${name}/`)}>
              <Folder /> {name}
            </button>
          ))}
        </div>
        <footer>
          <span role="alert">{failure.value}</span>
          <button type="submit" class="button primary">
            Use this folder
          </button>
        </footer>
      </form>
    </Dialog>
  );
}

/** None while it is being read, and for a path that cannot be: it may only be half typed. */
function useSubfolders(path: string): string[] {
  const found = useSignal<Record<string, string[]>>({});
  useEffect(() => {
    request("fs/readDirectory", { path }).then(
      ({ entries }) => {
        const names = entries.filter(({ isDirectory }) => isDirectory).map(({ fileName }) => fileName);
        found.value = { ...found.value, [path]: names.sort() };
      },
      () => {},
    );
  }, [path, found]);
  return found.value[path] ?? [];
}
