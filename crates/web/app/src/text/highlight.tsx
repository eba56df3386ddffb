// Colours code. The highlighter gives a tree, so no HTML is ever parsed.

import bash from "highlight.js/lib/languages/bash";
import cpp from "highlight.js/lib/languages/cpp";
import csharp from "highlight.js/lib/languages/csharp";
import css from "highlight.js/lib/languages/css";
import diff from "highlight.js/lib/languages/diff";
import dockerfile from "highlight.js/lib/languages/dockerfile";
import go from "highlight.js/lib/languages/go";
import ini from "highlight.js/lib/languages/ini";
import java from "highlight.js/lib/languages/java";
import json from "highlight.js/lib/languages/json";
import kotlin from "highlight.js/lib/languages/kotlin";
import python from "highlight.js/lib/languages/python";
import ruby from "highlight.js/lib/languages/ruby";
import rust from "highlight.js/lib/languages/rust";
import sql from "highlight.js/lib/languages/sql";
import typescript from "highlight.js/lib/languages/typescript";
import xml from "highlight.js/lib/languages/xml";
import yaml from "highlight.js/lib/languages/yaml";
import { createLowlight } from "lowlight";
import type { ComponentChildren } from "preact";

/** Longer code would hold up the page. */
const MAX_LENGTH = 20_000;

const lowlight = createLowlight({ bash, cpp, csharp, css, diff, dockerfile, go, ini, java });
lowlight.register({ json, kotlin, python, ruby, rust, sql, typescript, xml, yaml });
lowlight.registerAlias({ typescript: ["javascript", "js", "jsx", "mjs", "cjs"], cpp: ["c"], bash: ["shell"] });

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

/** `language` is a name, or a file's extension. */
export function highlighted(code: string, language: string): ComponentChildren {
  // An object's inherited members, such as `constructor`, pass for registered languages.
  if (code.length > MAX_LENGTH || language in {} || !lowlight.registered(language)) return code;
  return lowlight.highlight(language, code).children.map(toElement);
}

function toElement(node: Node): ComponentChildren {
  if (node.type !== "element") return node.type === "text" ? node.value : null;
  return <span class={[node.properties.className].flat().join(" ")}>{node.children.map(toElement)}</span>;
}
