// One student's code, trouble and last calls, and what the teacher can do for them.

import { listing } from "../colours.js";
import { badge, brief, card, control, count, dialog, empty, h, labelled, notice, order, span, table } from "../kit.js";
import { presence, progress } from "./class.js";

const TRILLION = 10n ** 12n;

const topUp = ({ id, name }) => dialog({
  title: `Top up ${name}`,
  content: labelled("Trillions of cycles", h("input", { name: "amount", type: "number", min: 1, max: 1_000_000, value: 10, required: true })),
  verb: "Top up",
  async work({ amount }) {
    await order("top_up", { student: id, cycles: String(BigInt(Number(amount)) * TRILLION) });
    return "Topped up.";
  },
});

const reset = ({ id, name }) => dialog({
  title: `Reset ${name}?`,
  content: [
    h("p", {}, "Their canisters are emptied, and their allowance is whole again."),
    h("label.row", {}, h("input", { type: "checkbox", name: "work" }), "Delete their code and results too"),
  ],
  verb: "Reset",
  isDangerous: true,
  async work({ work }) {
    await order("reset", { student: id, with_work: Boolean(work) });
    return "Reset.";
  },
});

const newLink = ({ id, name }) => dialog({
  title: `Make a new link for ${name}?`,
  content: h("p", {}, "It opens their work in any browser or terminal. Wherever they are signed in now, they will need it."),
  verb: "Make it",
  async work() {
    notice(`For ${name} alone`, h("pre.listing", { id: "link" }, await order("new_link", { student: id })));
    return "Their last link no longer works.";
  },
});

const remove = ({ id, name }) => dialog({
  title: `Remove ${name}?`,
  content: h("p", {}, "Their canisters, code and results are deleted, and the name is free to be taken again."),
  verb: "Remove",
  isDangerous: true,
  async work() {
    await order("remove", { student: id });
    return "Removed.";
  },
});

function callsTable(calls) {
  const outcome = ({ answer }) => (answer ? badge(answer.code ?? "replied", answer.code ? "bad" : "good") : badge("open", "warn"));
  const columns = [
    ["When", (it) => h("span.quiet", {}, `${span(Math.max(Math.round(it.ago), 1))} ago`)],
    ["Call", (it) => h("code", {}, `${it.canister}.${it.method}${it.arguments}`), "wrap"],
    ["Outcome", outcome],
    ["Answer", (it) => h("code", {}, it.answer?.text), "wrap"],
  ];
  return calls.length ? table(columns, calls, (it) => it.request_id) : empty("There have been none since the server started.");
}

export function studentView(student, { lessons }, wanted) {
  const lesson = lessons.find((it) => it.name === (wanted ?? student.lesson)) ?? lessons[0];
  const { code, language, trouble } = student.code[lesson.name];
  const actions = [["Top up", topUp], ["New link", newLink], ["Reset", reset], ["Remove", remove]];
  return [
    h("div.heading", {},
      h("div.row", {}, h("h1.clip", {}, student.name), presence(student)),
      h("div.row", {},
        h("span.quiet", {}, `${count(student.canisters, "canister")}, ${brief(student.cycles)} cycles left`),
        actions.map(([text, ask]) => control(text, () => ask(student))))),
    card(lesson.title, progress(student, lessons, lesson.name),
      h("div.stack", {},
        trouble && h("div.answer.reject", {}, h("pre", { id: "trouble", tabindex: 0 }, trouble)),
        code === null ? empty("They have not changed the starter.") : listing(code, language))),
    card("Last calls", null, callsTable(student.calls)),
  ];
}
