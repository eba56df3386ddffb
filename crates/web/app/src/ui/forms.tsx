// Questions that take more than a yes or a no: the agent's own, and an MCP server's.

import type { ComponentChildren } from "preact";
import type { Asked } from "../state/questions.js";

/** The flat kind of JSON Schema that MCP allows for a form's field. */
interface FieldSchema {
  type?: string;
  title?: string;
  description?: string;
  default?: unknown;
  enum?: string[];
  oneOf?: Option[];
  items?: { enum?: string[]; anyOf?: Option[] };
}
type Option = { const: string; title?: string };

export function Questionnaire({ question: { params, answer } }: { question: Asked<"onQuestions"> }) {
  const submit = (given: FormData): void => {
    // The user's own words come after the options, and win.
    const answerTo = (id: string) => given.getAll(id).map(String).filter(Boolean).slice(-1);
    answer(Object.fromEntries(params.questions.map(({ id }) => [id, answerTo(id)])));
  };
  return (
    <Form onSubmit={submit} refusal="Skip" onRefuse={() => answer({})}>
      {params.questions.map(({ id, question, options, isOther }) => (
        <fieldset key={id}>
          <legend>{question}</legend>
          {options?.map(({ label, description }) => (
            <label class="option" key={label}>
              <input type="radio" name={id} value={label} />
              <span>
                {label} <small>{description}</small>
              </span>
            </label>
          ))}
          {(isOther || !options?.length) && <input name={id} aria-label={question} placeholder="In your own words" />}
        </fieldset>
      ))}
    </Form>
  );
}

export function ElicitationForm({ question: { params, answer } }: { question: Asked<"onElicitation"> }) {
  const decline = () => answer({ action: "decline" });
  if (params.mode === "url") {
    return (
      <Form onSubmit={() => answer({ action: "accept" })} refusal="No" onRefuse={decline}>
        <a href={/^https?:\/\//i.test(params.url) ? params.url : undefined} target="_blank" rel="noopener noreferrer">
          {params.url}
        </a>
      </Form>
    );
  }
  const schema = (params.requestedSchema ?? {}) as { properties?: Record<string, FieldSchema>; required?: string[] };
  const fields = Object.entries(schema.properties ?? {});
  const submit = (given: FormData): void => {
    const content = fields.map(([name, field]) => [name, readField(field, given.getAll(name).map(String))]);
    answer({ action: "accept", content: Object.fromEntries(content) });
  };
  return (
    <Form onSubmit={submit} refusal="No" onRefuse={decline}>
      {fields.map(([name, field]) => (
        <fieldset key={name}>
          <legend>
            {String(field.title ?? name)} <small>{String(field.description ?? "")}</small>
          </legend>
          <Field name={name} field={field} isRequired={schema.required?.includes(name) ?? false} />
        </fieldset>
      ))}
    </Form>
  );
}

function Field({ name, field, isRequired }: { name: string; field: FieldSchema; isRequired: boolean }) {
  const common = { name, "aria-label": String(field.title ?? name) };
  if (field.type === "boolean") return <input type="checkbox" {...common} defaultChecked={field.default === true} />;
  const plain = (field.enum ?? field.items?.enum)?.map((value): Option => ({ const: value }));
  const options = field.oneOf ?? field.items?.anyOf ?? plain;
  if (options) {
    return (
      <select {...common} required={isRequired} multiple={field.type === "array"}>
        {field.type !== "array" && <option value="" />}
        {options.map(({ const: value, title }) => (
          <option key={value} value={value} selected={[field.default].flat().includes(value)}>
            {String(title ?? value)}
          </option>
        ))}
      </select>
    );
  }
  const kind = field.type === "string" ? {} : ({ type: "number", step: field.type === "integer" ? 1 : "any" } as const);
  return <input {...common} {...kind} required={isRequired} defaultValue={String(field.default ?? "")} />;
}

function readField({ type }: FieldSchema, given: string[]): unknown {
  if (type === "boolean") return given.length > 0;
  if (type === "array") return given;
  if (!given[0]) return undefined;
  return type === "number" || type === "integer" ? Number(given[0]) : given[0];
}

interface FormProps {
  onSubmit(given: FormData): void;
  refusal: string;
  onRefuse(): void;
  children: ComponentChildren;
}

function Form({ onSubmit, refusal, onRefuse, children }: FormProps) {
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit(new FormData(event.currentTarget));
      }}
    >
      {children}
      <footer>
        <button type="submit" class="button primary">
          Answer
        </button>
        <button type="button" class="button" onClick={onRefuse}>
          {refusal}
        </button>
      </footer>
    </form>
  );
}
