// Small parts that many views use.

import { useSignal } from "@preact/signals";
import { Check, Copy, type LucideIcon, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { attempt } from "../state/toasts.js";

interface IconButtonProps {
  icon: LucideIcon;
  label: string;
  onClick(): void;
  class?: string;
  isPressed?: boolean;
}

export function IconButton({ icon: Icon, label, onClick, class: kind = "", isPressed }: IconButtonProps) {
  return (
    <button
      type="button"
      class={`icon-button ${kind}`}
      aria-label={label}
      title={label}
      aria-pressed={isPressed}
      onClick={onClick}
    >
      <Icon />
    </button>
  );
}

export function CopyButton({ text }: { text: string }) {
  const isCopied = useSignal(false);
  const copy = async (): Promise<void> => {
    isCopied.value = await attempt(navigator.clipboard.writeText(text));
    setTimeout(() => (isCopied.value = false), 1500);
  };
  // A page that came over plain HTTP from another machine has no clipboard.
  return isSecureContext ? <IconButton icon={isCopied.value ? Check : Copy} label="Copy" onClick={copy} /> : null;
}

/** It is open for as long as it is rendered. */
export function Dialog({ title, onClose, children }: { title: string; onClose(): void; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <header>
        <h2>{title}</h2>
        <IconButton icon={X} label="Close" onClick={() => dialog.current?.close()} />
      </header>
      {children}
    </dialog>
  );
}
