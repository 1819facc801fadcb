// Calls the student's canisters or a classmate's, and shows each call's answer, trace and bill.

import { answerBox, badge, brief, callCards, empty, exact, h, label, labelled, log, methodForm, prose, refresh, select, size, slot } from "./kit.js";
import { get, post } from "./seat.js";

const CALLS_KEPT = 8;

export function callingPanel(lesson) {
  const form = h("div");
  const anonymous = h("input", { type: "checkbox" });
  const calls = [];
  let [everyones, own] = [[], []];
  let target, method, shown, problem;

  /** `id` is the canister to turn to. */
  async function look(id = target?.id) {
    try {
      const found = id && (await get(`/canisters/${id}`));
      const isNew = found?.id !== target?.id || found?.module_hash !== target?.module_hash;
      [target, problem] = [found, null];
      if (found && isNew) await choose(method);
    } catch (error) {
      problem = error.message;
      if (error.status === 404) target = null;
    }
    refresh();
  }

  async function choose(wanted) {
    const { id, methods } = target;
    const [name, kind] = methods.find(([it]) => it === wanted) ?? methods[0] ?? [];
    method = name;
    form.replaceChildren();
    if (name === undefined) return;
    const described = await get(`/canisters/${id}/method?${new URLSearchParams({ name })}`);
    if (target?.id !== id || method !== name) return;
    form.replaceChildren(methodForm({
      ...described,
      verb: kind === "query" ? "Query" : "Call",
      extras: h("label.row", {}, anonymous, "Anonymously"),
      send: (text) => call({ canister: id, method: name, arguments: text, anonymous: anonymous.checked }),
    }));
  }

  async function call(request) {
    const entry = { ...request, isWaiting: true, opened: new Set() };
    calls.unshift((shown = entry));
    calls.length = Math.min(calls.length, CALLS_KEPT);
    refresh();
    try {
      Object.assign(entry, await post("/calls", request));
    } catch (error) {
      if (calls.includes(entry)) calls.splice(calls.indexOf(entry), 1);
      shown = calls[0];
      throw error;
    } finally {
      entry.isWaiting = false;
      refresh();
    }
    document.querySelector("#calls .answer")?.scrollIntoView({ block: "nearest" });
    await Promise.all([follow(entry), look()]);
  }

  /** A trace that the network has dropped is only left out. */
  async function follow(entry) {
    entry.trace = await get(`/calls/${entry.request_id}`).catch(() => entry.trace);
    entry.answer ??= entry.trace?.steps.findLast((it) => it.call === entry.trace.id && ["reply", "reject"].includes(it.kind));
    refresh();
  }

  async function listEveryones() {
    everyones = await get("/canisters").catch(() => everyones);
    refresh();
  }

  const nameOf = (id) => [...own, ...everyones].find((it) => it.id === id)?.name ?? label(id, {});

  function choices() {
    const others = everyones.filter((it) => !own.some(({ id }) => id === it.id));
    const canisters = [...own.map((it) => [it.id, it.name]), ...others.map((it) => [it.id, `${it.name} of ${it.owner}`])];
    const methods = target.methods.map(([name, kind]) => [name, `${name.slice(0, 80)}${kind === "query" ? " (query)" : ""}`]);
    const onMethod = (event) => choose(event.target.value).catch(() => look());
    return h("div.row", { key: `${target.id} ${target.module_hash}` },
      labelled("Canister", select({ id: "canister", onfocus: listEveryones, onchange: (event) => look(event.target.value) }, canisters, target.id)),
      labelled("Method", select({ id: "method", onchange: onMethod }, methods, method)));
  }

  function history(subnets) {
    const row = (entry) => {
      const onclick = () => {
        shown = shown === entry ? null : entry;
        refresh();
      };
      const text = `${nameOf(entry.canister)}.${entry.method}${entry.arguments}`;
      const outcome = entry.answer ? badge(entry.answer.text, entry.answer.kind === "reply" ? "good" : "bad") : badge("waiting", "warn");
      return h("li.stack", {},
        h("button.made", { onclick, "aria-expanded": String(shown === entry) }, h("code.clip", {}, text), shown !== entry && outcome),
        shown === entry && details(entry, subnets));
    };
    return h("ol.stack", { id: "calls", "aria-label": "Your calls" }, calls.map(row));
  }

  function details({ answer, trace, opened }, subnets) {
    const named = (id) => label(id, trace.names);
    return [
      answer ? answerBox(answer) : h("p.waiting", {}, "Sent. The answer comes in a block."),
      trace && callCards(trace, { link: (id) => h("span", { title: id }, named(id)), nameOf: named, subnets, opened }),
    ];
  }

  return {
    look,

    callByName({ name, method, arguments: text, anonymous }) {
      const canister = own.find((it) => it.name === name)?.id;
      if (!canister) throw new Error(`There is no ${name} yet. Deploy first.`);
      return call({ canister, method, arguments: text, anonymous });
    },

    /** Told of each fresh overview. */
    watch(me) {
      own = me.canisters.filter((it) => it.lesson === lesson.name);
      const main = own.find((it) => it.name === lesson.canister);
      if (!target && main) look(main.id);
      if (shown && !shown.isWaiting && (!shown.answer || shown.trace?.is_open)) follow(shown);
    },

    renderCalls: (me) => [
      problem && h("p.problem", {}, prose(problem)),
      target ? [choices(), slot(form, { key: "form" })] : empty("Deploy your canister, and then call it here."),
      history(me.clock.subnets),
    ],

    renderCanister() {
      if (!target?.logs) return empty(target ? "Only its owner sees a canister's log." : "Nothing is deployed yet.");
      const isFrozen = BigInt(target.balance) < BigInt(target.freezing_threshold);
      const facts = [
        ["Canister", [nameOf(target.id), " ", h("span.id.quiet", {}, target.id)]],
        ["Cycles", [`${exact(target.balance)} (${brief(target.balance)}) `, isFrozen && badge("Frozen: deploy to refill it", "bad")]],
        ["Memory", size(target.memory_bytes)],
      ];
      return [h("dl.facts", {}, facts.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)])), log(target)];
    },
  };
}
