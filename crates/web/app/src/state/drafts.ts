// What has been typed and not sent. Its text outlives a switch of threads, and a reload.

import type { protocol } from "@latigo/sdk";
import { signal } from "@preact/signals";

const MAX_IMAGE_BYTES = 20 << 20;
const drafts = new Map<string, Draft>();

export class Draft {
  readonly text;
  /** As `data:` URLs. */
  readonly images = signal<readonly string[]>([]);

  constructor(key: string) {
    this.text = signal(sessionStorage.getItem(key) ?? "");
    this.text.subscribe((text) => (text ? sessionStorage.setItem(key, text) : sessionStorage.removeItem(key)));
  }

  get input(): protocol.UserInput[] {
    const text = this.text.value.trim();
    const images = this.images.value.map((url) => ({ type: "image", url }) as const);
    return text ? [{ type: "text", text }, ...images] : images;
  }

  /** The draft is empty at once, and comes back if `send` fails. */
  async submit(send: (input: protocol.UserInput[]) => Promise<void>): Promise<void> {
    const [input, text, images] = [this.input, this.text.value, this.images.value];
    if (input.length === 0) return;
    this.text.value = "";
    this.images.value = [];
    try {
      await send(input);
    } catch (error) {
      this.text.value = text + this.text.value;
      this.images.value = [...images, ...this.images.value];
      throw error;
    }
  }

  async attach(file: File): Promise<void> {
    if (!/^image\/(png|jpeg|gif|webp)$/.test(file.type))
      throw new Error(`${file.name} is not a PNG, JPEG, GIF or WebP`);
    if (file.size > MAX_IMAGE_BYTES) throw new Error(`${file.name} is larger than 20 MiB`);
    const reader = new FileReader();
    await new Promise((resolve, reject) => {
      reader.onload = resolve;
      reader.onerror = () => reject(reader.error);
      reader.readAsDataURL(file);
    });
    this.images.value = [...new Set([...this.images.value, String(reader.result)])];
  }

  detach(url: string): void {
    this.images.value = this.images.value.filter((other) => other !== url);
  }
}

export function draftOf(thread: protocol.ThreadId | "new"): Draft {
  const draft = drafts.get(thread) ?? new Draft(`latigo.draft.${thread}`);
  drafts.set(thread, draft);
  return draft;
}
