// Calls a canister from its page: the choice of method and caller, the form, and the answer.

import { access, ask, order } from "../api.js";
import { h, slot, update } from "../dom.js";
import { answerBox, methodForm } from "../parts/form.js";
import { address, empty, labelled, prose, refresh, select } from "../widgets.js";

const POLL_MS = 150;
// A request expires after five minutes.
const PATIENCE_MS = 6 * 60_000;

/** Returns what renders the panel. The form in it is made anew only for another method or module. */
export function callPanel(canister) {
  const form = h("div");
  const result = h("div", { role: "status" });
  let chosen, shown;
  let turn = 0;

  async function send(method, isQuery, text) {
    const own = ++turn;
    const call = { caller: access.caller, canister, method };
    update(result);
    let { request_id, answer } = await order("dashboard.call", { ...call, arguments: text, is_query: isQuery });
    const link = (text) => h("a", { href: address("call", { name: request_id }) }, text);
    const deadline = performance.now() + PATIENCE_MS;
    const isWanted = () => own === turn && form.isConnected;
    for (let polls = 0; !answer && isWanted(); polls++) {
      let problem = "Sent. The answer comes in a block, so a paused network needs a step.";
      if (performance.now() > deadline) return update(result, empty("No answer has come. Look for it under Calls."));
      await new Promise((done) => setTimeout(done, Math.min(polls * POLL_MS, 1000)));
      try {
        answer = await order("dashboard.answer", { ...call, request_id });
      } catch (error) {
        if (error.status < 409 && error.status !== 0) throw error;
        problem = error.message;
      }
      if (!answer && polls > 1 && isWanted()) update(result, h("p.waiting", {}, problem, " ", link("Follow it")));
    }
    if (!isWanted()) return;
    update(result, answerBox(answer, link("Trace and bill")));
    refresh();
  }

  async function showForm(wanted, method, kind) {
    shown = wanted;
    let content;
    try {
      const described = await ask("method", { canister, name: method });
      const replicated = h("input", { type: "checkbox" });
      content = methodForm({
        ...described,
        verb: kind === "query" ? "Query" : "Call",
        extras: kind === "query" && h("label.row", {}, replicated, "As an update"),
        send: (text) => send(method, kind === "query" && !replicated.checked, text),
      });
    } catch (error) {
      content = h("p.problem", {}, prose(error.message));
    }
    if (shown === wanted) form.replaceChildren(content);
  }

  return ({ methods, module_hash }) => {
    if (!methods.length) return empty(module_hash ? "It has no methods." : "It has no module.");
    const [method, kind] = methods.find(([name]) => name === chosen) ?? methods[0];
    const wanted = `${module_hash} ${method}`;
    if (shown !== wanted) showForm(wanted, method, kind);

    function onMethod({ target }) {
      chosen = target.value;
      turn++;
      update(result);
      form.replaceChildren();
      showForm(`${module_hash} ${chosen}`, ...methods.find(([name]) => name === chosen));
    }

    const options = methods.map(([name, kind]) => [name, `${name.slice(0, 80)}${kind === "query" ? " (query)" : ""}`]);
    const callers = access.callers?.map(([name, id]) => [name, `${name} (${id.slice(0, 5)}…)`]);
    const onCaller = ({ target }) => (access.caller = target.value);
    return h("div.stack", {},
      h("div.row", {},
        labelled("Method", select({ id: "method", onchange: onMethod }, options, method)),
        callers && labelled("Caller", select({ id: "caller", onchange: onCaller }, callers, access.caller))),
      h("fieldset", { disabled: !callers }, slot(form)),
      slot(result, { key: "result" }));
  };
}
