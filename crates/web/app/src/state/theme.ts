// Light, dark, or as the system has it.

import { effect, signal } from "@preact/signals";

const KEY = "latigo.theme";
const THEMES = ["system", "light", "dark"] as const;

export const theme = signal(THEMES.find((name) => name === localStorage.getItem(KEY)) ?? "system");

effect(() => {
  document.documentElement.dataset.theme = theme.value;
  localStorage.setItem(KEY, theme.value);
});

export function nextTheme(): void {
  theme.value = THEMES[THEMES.indexOf(theme.value) + 1] ?? "system";
}
