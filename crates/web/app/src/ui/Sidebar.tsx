// The list of threads, with its search.

import type { protocol } from "@latigo/sdk";
import { useSignalEffect } from "@preact/signals";
import { Archive, Columns2, Keyboard, LogOut, Monitor, Moon, Search, SquarePen, Sun, X } from "lucide-preact";
import { addressOf, isListOpen, show, showBeside, showNewThread, shownThreads } from "../state/route.js";
import { signOut } from "../state/session.js";
import { nextTheme, theme } from "../state/theme.js";
import {
  activityOf,
  hasMoreThreads,
  loadMoreThreads,
  searchTerm,
  showsArchived,
  threads,
  titleOf,
} from "../state/threads.js";
import { age, baseName } from "../text/format.js";
import { IconButton } from "./controls.js";
import { showsShortcuts } from "./Shortcuts.js";

const THEME_ICONS = { system: Monitor, light: Sun, dark: Moon };
const ACTIVITY_WORDS = { working: "Working", waiting: "Needs you" };

export function Sidebar() {
  useSignalEffect(() => {
    const waiting = threads.value?.filter(({ status }) => activityOf(status) === "waiting").length;
    document.title = waiting ? `(${waiting}) Latigo` : "Latigo";
  });
  return (
    <nav class="sidebar" aria-label="Threads" onKeyDown={moveFocus}>
      <header>
        <img src="icon.svg" alt="" />
        <strong>Latigo</strong>
        <IconButton icon={SquarePen} label="New thread" onClick={showNewThread} />
        <IconButton icon={X} label="Close the list" class="narrow-only" onClick={() => (isListOpen.value = false)} />
      </header>
      <label class="search">
        <Search />
        <input
          type="search"
          aria-label="Search threads"
          placeholder={showsArchived.value ? "Search the archive" : "Search"}
          value={searchTerm}
          onInput={(event) => (searchTerm.value = event.currentTarget.value)}
        />
        <kbd>/</kbd>
      </label>
      <ul>
        {threads.value?.map((thread) => (
          <Entry key={thread.id} thread={thread} />
        ))}
        {threads.value?.length === 0 && (
          <li class="empty">{searchTerm.value ? "Nothing matches" : "No threads here"}</li>
        )}
        {hasMoreThreads.value && (
          <li class="empty">
            <button type="button" class="button" onClick={loadMoreThreads}>
              Show older threads
            </button>
          </li>
        )}
      </ul>
      <footer>
        <IconButton
          icon={Archive}
          label="Archived threads"
          isPressed={showsArchived.value}
          onClick={() => (showsArchived.value = !showsArchived.value)}
        />
        <IconButton icon={THEME_ICONS[theme.value]} label={`Theme: ${theme.value}`} onClick={nextTheme} />
        <IconButton icon={Keyboard} label="Keys" class="wide-only" onClick={() => (showsShortcuts.value = true)} />
        <IconButton icon={LogOut} label="Sign out" onClick={signOut} />
      </footer>
    </nav>
  );
}

function Entry({ thread }: { thread: protocol.Thread }) {
  const activity = activityOf(thread.status);
  const open = (event: MouseEvent): void => {
    if (event.metaKey || event.ctrlKey) return;
    event.preventDefault();
    (event.shiftKey ? showBeside : show)(thread.id);
  };
  return (
    <li class="entry">
      <a href={addressOf([thread.id])} aria-current={shownThreads.value.includes(thread.id)} onClick={open}>
        <span class="title">{titleOf(thread)}</span>
        <span class="facts">
          <span class="folder">{baseName(thread.cwd)}</span>
          {activity === "idle" ? (
            <span>{age(thread.updatedAt)}</span>
          ) : (
            <span class={`activity ${activity}`}>{ACTIVITY_WORDS[activity]}</span>
          )}
        </span>
      </a>
      <IconButton icon={Columns2} label="Open beside" class="wide-only" onClick={() => showBeside(thread.id)} />
    </li>
  );
}

/** The arrow keys lead from the search through its results. */
function moveFocus(event: KeyboardEvent): void {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [...(event.currentTarget as HTMLElement).querySelectorAll<HTMLElement>("input, .entry > a")];
  const index = stops.indexOf(event.target as HTMLElement);
  if (event.key === "Enter" && index === 0) stops[1]?.click();
  else if (step) stops[index + step]?.focus();
  else return;
  event.preventDefault();
}
