// A form that calls one method. It knows nothing of the network: `send` does the calling.

import { h, update } from "../dom.js";
import { Invalid, argumentFields } from "./fields.js";

/**
 * `signature` and `types` are null for a method that no Candid describes. `send(text)` is given the
 * arguments as Candid text, and what it throws is shown. `extras` go beside the button.
 */
export function methodForm({ signature, types, verb, extras, send }) {
  const fields = types && argumentFields(types);
  const text = h("textarea.code", { "aria-label": "Arguments as Candid text", spellcheck: "false" }, "()");
  const problem = h("p.problem", { role: "alert" });
  const asText = h("input", { type: "checkbox", checked: !fields, onchange: switchOver });
  let written = text.value;

  /** Text that the user has changed is never replaced. */
  function switchOver() {
    if (asText.checked && text.value === written) {
      try {
        text.value = written = fields.read();
      } catch (error) {
        if (!(error instanceof Invalid)) throw error;
      }
    }
    fields.element.hidden = asText.checked;
    text.hidden = !asText.checked;
  }

  async function onsubmit(event) {
    event.preventDefault();
    update(problem);
    form.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
    try {
      await send(asText.checked ? text.value : fields.read());
    } catch (error) {
      update(problem, error.message);
      error.input?.setAttribute("aria-invalid", "true");
      error.input?.focus();
    }
  }

  function onkeydown(event) {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    form.requestSubmit();
  }

  text.hidden = Boolean(fields);
  const form = h("form.method", { onsubmit, onkeydown },
    signature
      ? h("code.signature", {}, signature)
      : h("p.quiet", {}, "No Candid describes this method, so give each number its type: (1 : nat64)."),
    fields?.element,
    text,
    problem,
    h("div.row", {},
      h("button.primary", { title: "Ctrl-Enter" }, verb),
      extras,
      types?.args.length > 0 && h("label.row", {}, asText, "Candid text")));
  return form;
}

/** An answer has the `kind` reply or reject, its `text`, and a reject's `code`. */
export function answerBox({ kind, code, text }, aside) {
  const heading = h("div.row.apart", {}, h("b", {}, kind === "reply" ? "Replied" : `Rejected: ${code}`), aside);
  return h("div.answer", { class: kind }, heading, h("pre", { tabindex: 0 }, text));
}
