// The box in which a message is written and images are attached.

import type { protocol } from "@latigo/sdk";
import { ArrowUp, ImagePlus, Square, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Draft } from "../state/drafts.js";
import { attempt } from "../state/toasts.js";
import { IconButton } from "./controls.js";

/** A touch keyboard has no Shift+Enter, and covers half the screen when a field takes the focus. */
const HAS_KEYBOARD = !matchMedia("(pointer: coarse)").matches;

interface Props {
  draft: Draft;
  placeholder: string;
  takesFocus: boolean;
  onSend(input: protocol.UserInput[]): Promise<void>;
  /** Given while there is a turn to stop. */
  onStop?: () => void;
  /** The pickers. */
  children: ComponentChildren;
}

export function Composer({ draft, placeholder, takesFocus, onSend, onStop, children }: Props) {
  const [field, filePicker] = [useRef<HTMLTextAreaElement>(null), useRef<HTMLInputElement>(null)];
  const isEmpty = draft.input.length === 0;
  useLayoutEffect(() => {
    if (takesFocus && HAS_KEYBOARD) field.current?.focus();
  }, [takesFocus, field]);

  const send = (): void => void attempt(draft.submit(onSend));
  const attach = (event: Event, files: FileList | null | undefined): void => {
    if (files?.length) event.preventDefault();
    for (const file of files ?? []) void attempt(draft.attach(file));
  };
  return (
    <fieldset
      class="composer"
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => attach(event, event.dataTransfer?.files)}
    >
      <Attachments draft={draft} />
      <div class="growing" data-text={draft.text.value}>
        <textarea
          ref={field}
          rows={1}
          aria-label="Message"
          placeholder={placeholder}
          value={draft.text.value}
          onInput={(event) => (draft.text.value = event.currentTarget.value)}
          onPaste={(event) => attach(event, event.clipboardData?.files)}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || event.shiftKey || event.isComposing || !HAS_KEYBOARD) return;
            event.preventDefault();
            send();
          }}
        />
      </div>
      <div class="toolbar">
        <IconButton icon={ImagePlus} label="Attach an image" onClick={() => filePicker.current?.click()} />
        <input
          ref={filePicker}
          type="file"
          accept="image/png,image/jpeg,image/gif,image/webp"
          multiple
          hidden
          onChange={(event) => {
            attach(event, event.currentTarget.files);
            event.currentTarget.value = "";
          }}
        />
        <div class="pickers">{children}</div>
        {onStop && <IconButton icon={Square} label="Stop" class="stop" onClick={onStop} />}
        {!(onStop && isEmpty) && (
          <button type="button" class="icon-button send" aria-label="Send" disabled={isEmpty} onClick={send}>
            <ArrowUp />
          </button>
        )}
      </div>
    </fieldset>
  );
}

function Attachments({ draft }: { draft: Draft }) {
  return (
    <div class="attachments">
      {draft.images.value.map((url) => (
        <figure key={url}>
          <img src={url} alt="Attached" />
          <IconButton icon={X} label="Remove the image" onClick={() => draft.detach(url)} />
        </figure>
      ))}
    </div>
  );
}
