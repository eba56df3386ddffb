// Reads server-sent events. `EventSource` would, but it cannot send a token.

/** The server sends a comment every 15 seconds, so a longer silence means that the connection has died. */
export const SILENCE_MS = 45_000;

/** The data of each event. */
export async function* eventData(body: ReadableStream<Uint8Array>): AsyncGenerator<string, void, undefined> {
  const [reader, decoder] = [body.getReader(), new TextDecoder()];
  let partialLine = "";
  let data: string[] = [];
  for (;;) {
    const silence = setTimeout(() => reader.cancel().catch(() => {}), SILENCE_MS);
    const { value } = await reader.read().finally(() => clearTimeout(silence));
    if (!value) return;
    const [rest = "", ...starts] = decoder.decode(value, { stream: true }).split("\n");
    partialLine += rest;
    for (const start of starts) {
      const line = partialLine.replace(/\r$/, "");
      partialLine = start;
      if (line.startsWith("data:")) data.push(line.slice("data:".length));
      if (line !== "" || data.length === 0) continue;
      yield data.join("\n");
      data = [];
    }
  }
}
