// Colours Python and Rust. It reads tokens only, so that code which is half typed looks right too.

import { h } from "./kit.js";

const words = (list) => String.raw`\b(?:${list.replaceAll(" ", "|")})\b`;
const NUMBER = String.raw`\b\d[\w.]*`;
const GRAMMARS = {
  python: {
    comment: "#.*",
    string: String.raw`(?:\b[rbf]{1,2})?(?:"""[^]*?(?:"""|$)|'''[^]*?(?:'''|$)|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)`,
    mark: String.raw`@[\w.]+`,
    keyword: words("False None True and as assert async await break class continue def del elif else except finally for from global if import in is lambda nonlocal not or pass raise return try while with yield"),
    name: String.raw`(?<=\b(?:def|class) )\w+`,
    number: NUMBER,
  },
  rust: {
    comment: "//.*",
    string: String.raw`"(?:\\[^]|[^"\\])*"?|'(?:\\.|[^'\\])'`,
    mark: String.raw`#!?\[.*\]|\b\w+!(?!=)`,
    keyword: words("as async await break const continue else enum false fn for if impl in let loop match mod move mut pub ref return self static struct trait true type use where while"),
    name: String.raw`(?<=\b(?:fn|struct|enum) )\w+`,
    number: NUMBER,
  },
};
const PATTERNS = new Map(Object.entries(GRAMMARS).map(([language, kinds]) => {
  const groups = Object.entries(kinds).map(([kind, pattern]) => `(?<${kind}>${pattern})`);
  return [language, new RegExp(groups.join("|"), "g")];
}));

/** An element for each line. `marked` is the number of one to point out. */
export function colouredLines(code, language, marked) {
  const lines = [[]];
  const add = (text, kind) => text.split("\n").forEach((part, place) => {
    if (place) lines.push([]);
    if (part) lines.at(-1).push(kind ? h("span", { class: kind }, part) : part);
  });
  let done = 0;
  for (const found of PATTERNS.has(language) ? code.matchAll(PATTERNS.get(language)) : []) {
    add(code.slice(done, found.index));
    add(found[0], Object.keys(found.groups).find((kind) => found.groups[kind]));
    done = found.index + found[0].length;
  }
  add(code.slice(done));
  return lines.map((parts, place) => h("span.line", { class: place + 1 === marked && "marked" }, parts));
}

export const listing = (code, language) => h("pre.listing", { tabindex: 0 }, colouredLines(code, language));
