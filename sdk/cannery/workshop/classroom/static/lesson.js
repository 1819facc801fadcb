// One lesson: its text beside the editor, and under that what came of deploying, calling and checking.

import { callingPanel } from "./calling.js";
import { listing } from "./colours.js";
import { keptDraft } from "./draft.js";
import { codeEditor } from "./editor.js";
import { act, badge, count, dialog, empty, h, prose, refresh, slot } from "./kit.js";
import { get, post } from "./seat.js";
import { lessonText } from "./text.js";

const TABS = { calls: "Calls", checks: "Checks", canister: "Cycles and log" };
const DONE = { install: "Installed", reinstall: "Reinstalled", upgrade: "Upgraded" };
const MARKS = { passed: ["Passed", "good"], failed: ["Failed", "bad"], error: ["Failed", "bad"], unfinished: ["Not run", "warn"] };

/** `reload()` asks for the overview again, and has it watched. */
export async function openLesson(student, name, reload) {
  const route = `/lessons/${name}`;
  const lesson = await get(route);
  const draft = keptDraft(student, lesson);
  const calling = callingPanel(lesson);
  const editor = codeEditor({ code: draft.code ?? "", onchange, onrun: () => deploy() });
  let [tab, file] = ["calls", null];
  let busy, outcome, deployed;

  function onchange(code) {
    const wasSaved = draft.isSaved;
    draft.change(code);
    if (wasSaved !== draft.isSaved || deployed !== undefined) refresh();
  }

  async function submit(verb, fields, onDone) {
    if (busy) return;
    [busy, outcome] = [verb, null];
    refresh();
    try {
      const code = editor.read();
      await draft.save();
      const done = await post(`${route}/${verb}`, { code, ...fields });
      if (code === editor.read()) editor.mark(done.line);
      if (done.problem) [outcome, file] = [{ tone: "reject", title: "That did not work", text: done.problem }, null];
      else await onDone(done, code);
    } catch (error) {
      outcome = { tone: "reject", title: error.message };
    }
    busy = null;
    refresh();
  }

  const deploy = (reinstall = false) => submit("deploy", { reinstall }, async (done, code) => {
    await reload();
    await calling.look(done.canister);
    const removed = done.removed.map((it) => ` The canisters of ${it} were removed, to keep within your limit.`);
    outcome = { tone: "reply", title: `${DONE[done.mode]} ${lesson.canister}.${removed.join("")}`, text: done.printed };
    [tab, deployed] = ["calls", code];
  });

  const check = () => submit("check", {}, async ({ report }) => {
    [tab, lesson.report] = ["checks", report];
    await reload();
  });

  function run(action) {
    if (action.kind === "deploy") return deploy(action.reinstall);
    if (action.kind === "check") return check();
    [tab, outcome] = ["calls", null];
    return act(() => calling.callByName(action));
  }

  function write(code) {
    file = null;
    refresh();
    editor.write(code);
  }

  /** The server's code has changed. What it replaces here can still be had back with undo. */
  async function catchUp({ keepMine }) {
    const [{ code, revision, report, hints, hints_left }, typed] = [await get(route), draft.code];
    Object.assign(lesson, { report, hints, hints_left });
    draft.rebase({ code, revision });
    if (!keepMine && typed !== code) write(code);
  }

  const startAgain = () => dialog({
    title: "Start this lesson again?",
    content: h("p", {}, "Your code is replaced by the starter. Ctrl-Z in the editor brings it back."),
    verb: "Start again",
    async work() {
      setTimeout(() => write(lesson.starter)); // once the dialog has let go of the focus
      return "The starter is back.";
    },
  });

  const takeHint = () => act(async () => void Object.assign(lesson, await post(`${route}/hint?language=${lesson.starter === null ? "rust" : "python"}`)));

  function reading() {
    const ask = `${lesson.hints.length ? "Another hint" : "A hint"} (${lesson.hints_left} left)`;
    return h("article.card.text", { "aria-label": "The lesson" },
      lessonText(lesson.text, run),
      lesson.hints.map((it) => h("aside.hint", {}, lessonText(it.tree, run))),
      lesson.hints_left > 0 && h("p", {}, h("button", { id: "hint", onclick: takeHint }, ask)));
  }

  function toolbar() {
    const fileTab = (name) => {
      const onclick = () => {
        file = name;
        refresh();
      };
      return h("button.tab", { onclick, "aria-pressed": String(file === name) }, `${name ?? "main"}.py`);
    };
    const button = (id, text, onclick, props) => h("button", { id, onclick, "aria-busy": busy === id && "true", "aria-disabled": Boolean(busy) && "true", ...props }, text);
    return h("div.row.apart", {},
      h("div.row", {},
        [null, ...Object.keys(lesson.given)].map(fileTab),
        h("span.quiet", { id: "saved" }, draft.isSaved ? "Saved" : draft.problem ? "Kept in this browser" : "Saving…")),
      h("div.row.verbs", {},
        h("button.plain.small", { onclick: startAgain }, "Start again"),
        button("reinstall", "Reinstall", () => deploy(true), { class: "plain small", title: "Deploy with all data wiped" }),
        button("deploy", busy === "deploy" ? "Deploying…" : "Deploy", () => deploy(), { class: "primary", title: "Ctrl-Enter" }),
        button("check", busy === "check" ? "Checking…" : "Check my work", check)));
  }

  function conflict() {
    const choice = (text, keepMine) => h("button.small", { onclick: () => act(() => catchUp({ keepMine })) }, text);
    if (draft.problem?.status === 400) return h("p.problem", {}, draft.problem.message);
    return draft.problem?.status === 409 && !draft.isSaved &&
      h("div.waiting.row", { id: "conflict" }, draft.problem.message, choice("Keep this one", true), choice("Take the other", false));
  }

  function checks(me) {
    if (!lesson.report) return empty("Press Check my work. Checks run on a network of their own, so they need no deploy.");
    const { passed, checks } = lesson.report;
    const next = me.lessons[me.lessons.findIndex((it) => it.name === name) + 1];
    const item = (it) => h("li.stack", {}, h("div.row", {}, badge(...MARKS[it.outcome]), h("b", {}, it.title)), it.explanation && h("pre.listing", { tabindex: 0 }, it.explanation));
    return [
      h("div.answer.row.apart", { id: "verdict", class: passed ? "reply" : "reject" },
        h("b", {}, `${checks.filter((it) => it.outcome === "passed").length} of ${count(checks.length, "check")} passed.`),
        passed && (next ? h("a", { href: `#/${next.name}` }, `Next: ${next.title}`) : "That was the last lesson.")),
      h("ol.stack", { id: "checks" }, checks.map(item)),
    ];
  }

  function results(me) {
    const tabButton = ([key, text]) => {
      const onclick = () => {
        tab = key;
        if (key === "canister") calling.look();
        refresh();
      };
      return h("button.tab", { onclick, "aria-pressed": String(tab === key) }, text);
    };
    const isStale = tab === "calls" && deployed !== undefined && deployed !== draft.code;
    const content = { calls: calling.renderCalls, checks, canister: calling.renderCanister }[tab](me);
    return h("section.card.stack", { key: "results", "aria-label": "Results" },
      h("div.row", {}, Object.entries(TABS).map(tabButton), isStale && badge("Edited since the last deploy", "warn")),
      h("div.stack", { key: tab }, content));
  }

  function bench(me) {
    if (lesson.starter === null) return h("section.card", {}, empty("This lesson is only in Rust. Press your name above, to go on in a terminal."));
    return h("div.stack.bench", {},
      h("section.card.stack", { key: "code", "aria-label": "Code" },
        toolbar(),
        conflict(),
        slot(editor.element, { key: "editor", hidden: file !== null }),
        file !== null && listing(lesson.given[file], "python"),
        h("div", { key: "outcome", role: "status" },
          outcome && h("div.answer", { id: "outcome", class: outcome.tone }, h("b", {}, prose(outcome.title)), outcome.text && h("pre", { tabindex: 0 }, outcome.text)))),
      results(me));
  }

  return {
    name,
    title: lesson.title,
    render: (me) => h("div.lesson", { key: name }, reading(), bench(me)),

    watch(me) {
      calling.watch(me);
      if (tab === "canister") calling.look();
      const isBehind = me.lessons.find((it) => it.name === name)?.revision > draft.revision;
      if (isBehind && draft.isSaved) act(() => catchUp({ keepMine: false }));
    },
  };
}
