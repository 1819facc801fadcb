// Input fields for a value of any Candid type.
//
// A type has the form that `Signature.types` gives it. A field is an `element` and `read()`, which
// returns the value as Candid text or throws `Invalid`. The parts of an option, a variant and a
// vector are made only once they are asked for, so a type may contain itself.

import { h, printable, update } from "../dom.js";

// A few definitions can stand for a record of a billion fields, or for one that has no end.
const FIELDS_AT_ONCE = 120;
const DEPTH_AT_ONCE = 5;

const KEYWORDS = new Set(
  `blob bool composite_query empty false float32 float64 func import int int8 int16 int32 int64 nat
  nat8 nat16 nat32 nat64 null oneway opt principal query record reserved service text true type
  variant vec`.split(/\s+/),
);

export class Invalid extends Error {
  constructor(input, message) {
    super(message);
    this.input = input;
  }
}

function quoted(text) {
  const escaped = text.toWellFormed().replace(/["\\]/g, "\\$&");
  return `"${printable(escaped).replaceAll("\n", "\\n").replaceAll("\t", "\\t")}"`;
}

function labelText(label) {
  const isPlain = /^[A-Za-z_]\w*$/.test(label) && !KEYWORDS.has(label);
  return typeof label === "number" || isPlain ? String(label) : quoted(label);
}

function resolve(type, named) {
  while (type.ref !== undefined) type = named[type.ref];
  return type;
}

function typeText(type) {
  if (typeof type === "string") return type;
  if (type.vec === "nat8") return "blob";
  const [[kind, inner]] = Object.entries(type);
  return kind === "ref" ? inner : Array.isArray(inner) ? kind : `${kind} ${typeText(inner)}`;
}

/** Candid orders fields by a hash of their names, which is no help in finding one. */
function inOrder(fields) {
  return fields.toSorted(([a], [b]) => String(a).localeCompare(String(b), "en", { numeric: true }));
}

/** The fields of a method's arguments, which read as `(1, "a")`. */
export function argumentFields({ args, named }) {
  const scope = { named, path: "", depth: 0, room: { fields: FIELDS_AT_ONCE } };
  const parts = args.map((type, place) => row(`argument ${place + 1}`, type, scope));
  return {
    element: h("div.fields", {}, parts.map((it) => it.element)),
    read: () => `(${parts.map((it) => it.read()).join(", ")})`,
  };
}

/** `scope.path` is what a screen reader calls the field, and what an error does. */
function field(type, scope) {
  const resolved = resolve(type, scope.named);
  if (typeof resolved === "string") return primitive(resolved, scope);
  const [[kind, inner]] = Object.entries(resolved);
  if (kind === "vec" && resolve(inner, scope.named) === "nat8") return blob(scope);
  return { opt: option, vec: vector, record, variant }[kind](inner, scope);
}

const within = (scope, name) => ({ ...scope, path: scope.path ? `${scope.path}, ${name}` : name });

/** For a part that the user has just asked for. */
const afresh = (scope) => ({ ...scope, depth: 0, room: { fields: FIELDS_AT_ONCE } });

function row(name, type, scope, extra) {
  const { element, read } = field(type, within(scope, name));
  const caption = h("div.caption", {}, h("b", {}, name), h("code", {}, typeText(type)), extra);
  return { element: h("div.field", {}, caption, element), read };
}

function box(scope, placeholder, tag = "input") {
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  return h(tag, { "aria-label": scope.path, placeholder, rows: tag === "textarea" && 1, ...plain });
}

/** A one-line field whose text `convert` turns into Candid, or refuses by returning nothing. */
function checked(scope, placeholder, expected, convert) {
  const element = box(scope, placeholder);
  const read = () => {
    const text = convert(element.value.trim());
    if (!text) throw new Invalid(element, `${scope.path} is ${expected}.`);
    return text;
  };
  return { element, read };
}

function primitive(name, scope) {
  const [, family, bits] = name.match(/^([a-z]+)(\d*)$/);
  switch (family) {
    case "nat":
    case "int":
      return whole(family === "int", bits && BigInt(bits), scope);
    case "float":
      return checked(scope, "A number", `a number that a ${name} can hold`, (text) => {
        const number = bits === "32" ? Math.fround(text) : Number(text);
        if (!/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text) || !isFinite(number)) return null;
        return /^[-+]?\d+$/.test(text) ? `${text}.0` : text.replace(/^([-+]?)\./, "$10.");
      });
    case "text": {
      const element = box(scope, "", "textarea");
      return { element, read: () => quoted(element.value) };
    }
    case "bool": {
      const input = h("input", { type: "checkbox", "aria-label": scope.path });
      return { element: h("label.row", {}, input, "true"), read: () => String(input.checked) };
    }
    case "principal":
    case "service":
      return reference(family, scope);
    case "func": {
      const canister = reference("func", within(scope, "canister"));
      const method = box(within(scope, "method"), "method");
      const element = h("div.row", {}, canister.element, method);
      return { element, read: () => `${canister.read()}.${quoted(method.value)}` };
    }
    case "empty":
      return impossible(scope);
    default:
      return { element: h("span.quiet", {}, "null"), read: () => "null" };
  }
}

function impossible(scope) {
  const element = h("span.quiet", { tabindex: -1 }, "This type has no values.");
  const read = () => {
    throw new Invalid(element, `${scope.path} has a type with no values.`);
  };
  return { element, read };
}

function whole(isSigned, bits, scope) {
  const most = bits ? 2n ** (isSigned ? bits - 1n : bits) - 1n : Infinity;
  const least = isSigned ? (bits ? -most - 1n : -Infinity) : 0n;
  const range = bits ? ` from ${least} to ${most}` : isSigned ? "" : " from 0 up";
  return checked(scope, "A whole number", `a whole number${range}`, (text) => {
    if (!/^[-+]?\d+(_\d+)*$/.test(text)) return null;
    const number = BigInt(text.replaceAll("_", ""));
    return least <= number && number <= most ? String(number) : null;
  });
}

/** The checksum is left to the network. */
function reference(keyword, scope) {
  const convert = (text) => /^([a-z2-7]{5}-)+[a-z2-7]{1,5}$/.test(text) && `${keyword} "${text}"`;
  return checked(scope, "An id", "an id, such as aaaaa-aa", convert);
}

function blob(scope) {
  const options = [h("option", {}, "hex"), h("option", {}, "text")];
  const form = h("select", { "aria-label": `${scope.path}, written as` }, options);
  const input = box(scope, "");
  const read = () => {
    if (form.value === "text") return `blob ${quoted(input.value)}`;
    const digits = input.value.replace(/^\s*0x|\s/g, "");
    if (/[^0-9a-f]/i.test(digits) || digits.length % 2) {
      throw new Invalid(input, `${scope.path} is pairs of hex digits.`);
    }
    return `blob "${digits.replace(/../g, "\\$&")}"`;
  };
  return { element: h("div.row", {}, input, form), read };
}

function option(type, scope) {
  const slot = h("div", { hidden: true });
  let inner;
  const onchange = () => {
    inner ??= field(type, afresh(within(scope, "value")));
    slot.replaceChildren(inner.element);
    slot.hidden = !input.checked;
  };
  const input = h("input", { type: "checkbox", "aria-label": `${scope.path}, given`, onchange });
  return {
    element: h("div.stack", {}, h("label.row", {}, input, "given"), slot),
    read: () => (input.checked ? `opt ${inner.read()}` : "null"),
  };
}

function vector(type, scope) {
  const items = [];
  const list = h("div.fields");
  let made = 0;
  const onclick = () => {
    const name = `item ${++made}`;
    const remove = () => {
      items.splice(items.indexOf(item), 1);
      item.element.remove();
      add.focus();
    };
    const props = { type: "button", "aria-label": `Remove ${within(scope, name).path}` };
    const button = h("button.plain.small", { ...props, onclick: remove }, "Remove");
    const item = row(name, type, afresh(scope), button);
    items.push(item);
    list.append(item.element);
    item.element.querySelector("input, select, textarea")?.focus();
  };
  const props = { type: "button", "aria-label": `Add to ${scope.path}`, onclick };
  const add = h("button.small", props, "Add an item");
  return {
    element: h("div.stack.nested", {}, list, add),
    read: () => `vec { ${items.map((it) => `${it.read()}; `).join("")}}`,
  };
}

function record(fields, scope) {
  const element = h("div.fields.nested");
  let parts;
  const fill = (outer) => {
    outer.room.fields -= fields.length;
    const inner = { ...outer, depth: outer.depth + 1 };
    parts = inOrder(fields).map(([label, type]) => [label, row(String(label), type, inner)]);
    element.replaceChildren(...parts.map(([, it]) => it.element));
  };
  const onclick = () => {
    fill(afresh(scope));
    element.querySelector("input, select, textarea, button")?.focus();
  };
  const props = { type: "button", "aria-label": `Fill in ${scope.path}`, onclick };
  const opener = h("button.small", props, "Fill in");
  if (scope.room.fields > 0 && scope.depth < DEPTH_AT_ONCE) fill(scope);
  else element.append(opener);

  const read = () => {
    if (!parts) throw new Invalid(opener, `${scope.path} has yet to be filled in.`);
    return `record { ${parts.map(([label, it]) => `${labelText(label)} = ${it.read()}; `).join("")}}`;
  };
  return { element, read };
}

function variant(unordered, scope) {
  if (!unordered.length) return impossible(scope);
  const cases = inOrder(unordered);
  const slot = h("div");
  const made = new Map();
  const onchange = () => {
    const [label, type] = cases[input.value] ?? [];
    if (type && !made.has(label) && resolve(type, scope.named) !== "null") {
      made.set(label, field(type, afresh(within(scope, String(label)))));
    }
    update(slot);
    if (made.has(label)) slot.append(made.get(label).element);
  };
  const options = cases.map(([label], place) => h("option", { value: place }, String(label)));
  const first = h("option", { value: "" }, "Choose a case");
  const input = h("select", { "aria-label": scope.path, onchange }, first, options);
  const read = () => {
    if (!input.value) throw new Invalid(input, `${scope.path} needs a case.`);
    const [label] = cases[input.value];
    const value = made.has(label) ? ` = ${made.get(label).read()}` : "";
    return `variant { ${labelText(label)}${value} }`;
  };
  return { element: h("div.stack", {}, input, slot), read };
}
