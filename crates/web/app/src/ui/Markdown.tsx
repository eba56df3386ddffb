// Markdown as elements. Only the parser's tokens are used, so nothing that a model writes can become markup.

import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, h } from "preact";
import { useMemo } from "preact/hooks";
import { highlighted } from "../text/highlight.js";
import { CopyButton } from "./controls.js";

/** The parser leaves entities for a browser to decode. */
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", nbsp: "\u00a0" };

export function Markdown({ text, class: kind }: { text: string; class: string }) {
  const blocks = useMemo(() => parse(text), [text]);
  return (
    <div class={`markdown ${kind}`}>
      {blocks ? blocks.map((token, index) => <Block key={index} token={token} />) : <pre>{text}</pre>}
    </div>
  );
}

/** Nothing, for text that is nested too deeply for the parser. */
function parse(text: string): Token[] | undefined {
  try {
    return Lexer.lex(text);
  } catch {
    return undefined;
  }
}

/** While a message streams in, only its last block is drawn again. */
function Block({ token }: { token: Token }) {
  // Each parse makes new tokens, so it is their source that is compared.
  return useMemo(() => <>{view(token)}</>, [token.raw]);
}

function view(anyToken: Token): ComponentChildren {
  const token = anyToken as MarkedToken;
  const inner = "tokens" in token ? token.tokens?.map(view) : undefined;
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "heading":
      return h(`h${Math.min(token.depth + 1, 6)}`, null, inner);
    case "paragraph":
      return <p>{inner}</p>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
    case "br":
    case "hr":
      return h(token.type, null, inner);
    case "code":
      return codeBlock(token);
    case "codespan":
      return <code>{token.text}</code>;
    case "list":
      return token.ordered ? (
        <ol start={Number(token.start)}>{token.items.map(view)}</ol>
      ) : (
        <ul>{token.items.map(view)}</ul>
      );
    case "list_item":
      return <li>{inner}</li>;
    case "checkbox":
      return <input type="checkbox" checked={token.checked} disabled />;
    case "table":
      return table(token);
    case "link":
      return link(token.href, inner);
    case "image":
      // Loading it would send its address, and whatever a model has put in that, to another host.
      return link(token.href, `Image: ${token.text || token.href}`);
    case "text":
      return inner ?? token.text.replace(/&(amp|lt|gt|quot|#39|nbsp);/g, (whole, name) => ENTITIES[name] ?? whole);
    case "escape":
      return token.text;
    case "html":
      return token.block ? <p class="literal">{token.raw.trimEnd()}</p> : token.raw;
  }
}

function link(address: string, label: ComponentChildren) {
  if (!/^(https?:\/\/|mailto:)/i.test(address)) {
    return (
      <span class="reference" title={address}>
        {label}
      </span>
    );
  }
  return (
    <a href={address} title={address} target="_blank" rel="noopener noreferrer">
      {label}
    </a>
  );
}

function codeBlock({ text, lang }: Tokens.Code) {
  const language = lang?.split(/\s/)[0] ?? "";
  return (
    <div class="card code-block">
      <pre>
        <code>{highlighted(text, language)}</code>
      </pre>
      <CopyButton text={text} />
    </div>
  );
}

function table({ header, rows }: Tokens.Table) {
  const cells = (row: Tokens.TableCell[]) =>
    row.map((cell) =>
      h(cell.header ? "th" : "td", { style: { textAlign: cell.align ?? "left" } }, cell.tokens.map(view)),
    );
  return (
    <div class="table">
      <table>
        <thead>{h("tr", null, cells(header))}</thead>
        <tbody>{rows.map((row) => h("tr", null, cells(row)))}</tbody>
      </table>
    </div>
  );
}
