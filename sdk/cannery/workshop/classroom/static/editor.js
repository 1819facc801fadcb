// A code editor: a transparent textarea over its own text in colour.
//
// Typing, selection, undo, input methods and screen readers are then all the browser's.

import { colouredLines } from "./colours.js";
import { h, update } from "./kit.js";

const INDENT = "    ";
const ENDS_A_BLOCK = /^\s*(return|pass|raise|break|continue)\b/;
// The page would spell these out, and the two layers would no longer line up.
const UNPRINTABLE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

export function codeEditor({ code, onchange, onrun }) {
  const colours = h("pre", { "aria-hidden": "true" });
  const area = h("textarea", {
    id: "code",
    "aria-label": "main.py. Tab indents. To leave the editor, press Escape and then Tab.",
    wrap: "off", spellcheck: "false", autocapitalize: "off", autocomplete: "off", autocorrect: "off",
    onkeydown,
    oninput() {
      paint();
      onchange(area.value);
    },
  });
  let mayLeave = false;

  function paint(marked) {
    update(colours, colouredLines(area.value.replace(UNPRINTABLE, "·"), "python", marked));
    area.scrollTo(0, 0); // the box around both layers does the scrolling
  }

  /** `execCommand` is the only way to edit that the browser can undo. */
  function replace(start, end, text) {
    area.focus();
    area.setSelectionRange(start, end);
    if (text || start < end) document.execCommand(text ? "insertText" : "delete", false, text);
  }

  const lineStart = (at) => (at ? area.value.lastIndexOf("\n", at - 1) + 1 : 0);
  const beforeCaret = () => area.value.slice(lineStart(area.selectionStart), area.selectionStart);

  function changeLines(change) {
    const { value, selectionStart: from, selectionEnd: to } = area;
    const start = lineStart(from);
    const end = `${value}\n`.indexOf("\n", to > from && value[to - 1] === "\n" ? to - 1 : to);
    const text = change(value.slice(start, end).split("\n")).join("\n");
    replace(start, end, text);
    const caret = Math.max(start, from + text.length - (end - start));
    area.setSelectionRange(...(to > from ? [start, start + text.length] : [caret, caret]));
  }

  const insert = (text) => replace(area.selectionStart, area.selectionEnd, text);

  function indent() {
    if (area.selectionEnd > area.selectionStart) changeLines((lines) => lines.map((it) => it && INDENT + it));
    else insert(INDENT.slice(beforeCaret().length % INDENT.length));
  }

  function newLine() {
    const line = beforeCaret();
    const margin = line.match(/^ */)[0];
    if (/[:([{]\s*$/.test(line.replace(/#.*/, ""))) insert(`\n${margin}${INDENT}`);
    else insert(`\n${ENDS_A_BLOCK.test(line) ? margin.slice(INDENT.length) : margin}`);
  }

  function toggleComments(lines) {
    const filled = lines.filter((it) => it.trim());
    if (filled.every((it) => /^\s*#/.test(it))) return lines.map((it) => it.replace(/# ?/, ""));
    const margin = Math.min(...filled.map((it) => it.search(/\S/)));
    return lines.map((it) => (it.trim() ? `${it.slice(0, margin)}# ${it.slice(margin)}` : it));
  }

  function commandFor({ key, shiftKey, ctrlKey, metaKey }) {
    if (ctrlKey || metaKey) return { Enter: onrun, s: onrun, "/": () => changeLines(toggleComments) }[key];
    if (key === "Enter") return newLine;
    if (key === "Tab" && !mayLeave) {
      return shiftKey ? () => changeLines((lines) => lines.map((it) => it.replace(/^ {1,4}/, ""))) : indent;
    }
    const { selectionStart: caret, selectionEnd } = area;
    if (key === "Backspace" && caret === selectionEnd && /^ +$/.test(beforeCaret())) {
      return () => replace(caret - (beforeCaret().length % INDENT.length || INDENT.length), caret, "");
    }
    return null;
  }

  function onkeydown(event) {
    const command = !event.isComposing && commandFor(event);
    if (event.key !== "Shift") mayLeave = event.key === "Escape";
    if (!command) return;
    event.preventDefault();
    command();
  }

  area.value = code;
  paint();
  return {
    element: h("div.editor", {}, h("div.sheet", {}, colours, area)),
    read: () => area.value,
    /** As if it were typed, so that it can be undone. */
    write: (text) => replace(0, area.value.length, text),
    mark(line) {
      paint(line);
      colours.querySelector(".marked")?.scrollIntoView({ block: "nearest" });
    },
  };
}
