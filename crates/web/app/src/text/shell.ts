// Commands and their output, made fit to read.

const WRAPPER = /^(?:\/usr)?\/bin\/bash -l?c (.*)$/s;
/** A quoted or plain stretch of one shell word. */
const STRETCH = /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^\s'"\\]+)/gsy;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it is there to find
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)/g;

/** A command as the model wrote it, without the shell that runs it. A shell of the model's choosing stays in sight. */
export function scriptOf(command: string): string {
  const word = command.match(WRAPPER)?.[1];
  const stretches = [...(word?.matchAll(STRETCH) ?? [])];
  if (stretches.map(([whole]) => whole).join("") !== word) return revealed(command);
  const unquoted = stretches.map(
    ([, single, double, escaped, plain]) => single ?? double?.replace(/\\([$`"\\])/g, "$1") ?? escaped ?? plain,
  );
  return revealed(unquoted.join(""));
}

/** Spells out the characters that are invisible or that reorder text, so that what is approved is what runs. */
export function revealed(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]|\p{Cf}/gu, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);
}

/** Without colour codes, and with only the last state of a line that was drawn over. */
export function plainOutput(output: string): string {
  const lines = output.replace(TERMINAL_CODES, "").trimEnd().split("\n");
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}
