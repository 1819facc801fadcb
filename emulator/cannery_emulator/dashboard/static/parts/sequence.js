// A call as a sequence diagram, from the `lanes` and `steps` that `sequence.py` lays out.
//
// It is a grid: a column for each lane, and two rows for each step, the second for its details.

import { h } from "../dom.js";
import { brief, count, exact, span } from "../format.js";

const WAITS = {
  cores: "other canisters had every core",
  queue: "its canister was busy with earlier work",
  writes: "its canister was held back for writing so much",
  subnet_writes: "the subnet had written all that it may before its next checkpoint",
};

/**
 * `heading(id)` is what stands above a lane, and `nameOf(id)` its name as text. `opened` is a set
 * of the steps whose details show: the diagram changes it, and then calls `redraw`. `subnets` are
 * the names of the network's.
 */
export function sequenceDiagram({ lanes, steps, left_out }, { heading, nameOf, subnets, opened, redraw }) {
  const rowOf = (place) => 2 * place + 2;
  const end = rowOf(steps.length);
  const heads = lanes.map((id, lane) => h("div.lane", { "--from": lane }, heading(id)));
  const lifelines = lanes.map((_, lane) => h("div.lifeline", { "--from": lane, "--end": end }));

  // A canister is drawn as busy from a request to its answer.
  const answers = new Map(steps.map((it, place) => [isAnswer(it) && it.call, place]));
  const bars = steps.map((it, place) => {
    if (it.kind !== "request") return null;
    const last = answers.has(it.call) ? rowOf(answers.get(it.call)) + 1 : end;
    return h("div.busy", { "--from": it.to, "--row": rowOf(place) + 1, "--end": last });
  });

  const rows = steps.map((step, place) => {
    const key = `${place} ${step.call}`;
    const onclick = () => {
      if (!opened.delete(key)) opened.add(key);
      redraw();
    };
    const [from, to] = [step.from, step.to].toSorted((a, b) => a - b);
    const props = { key, onclick, "aria-expanded": String(opened.has(key)), "--row": rowOf(place) };
    const direction = step.from === step.to ? "self" : step.from < step.to ? "right" : "left";
    const parties = [...new Set([step.from, step.to])].map((it) => nameOf(lanes[it])).join(" to ");
    return [
      moment(step, steps[place - 1], rowOf(place), subnets),
      h("button.step", { ...props, class: `${step.kind} ${direction}`, "--from": from, "--lanes": to - from + 1 },
        h("span.unseen", {}, `${parties}: `),
        step.kind === "execution" ? execution(step) : message(step)),
      opened.has(key) && h("div.details", { key, "--row": rowOf(place) + 1 }, details(step)),
    ];
  });

  const grid = h("div.sequence", { "--count": lanes.length }, lifelines, bars, heads, rows);
  const rest = left_out > 0 && h("p.empty", {}, `${count(left_out, "more step")} would not fit.`);
  return [h("div.scroll", {}, grid), rest];
}

const isAnswer = (step) => step.kind === "reply" || step.kind === "reject";

/** Shown where the block changes. */
function moment(step, before, row, subnets) {
  if (before?.height === step.height && before.subnet === step.subnet) return null;
  const later = step.after_ns >= 100_000 && h("span", {}, `+${span(step.after_ns / 1e9)}`);
  const where = subnets.length > 1 && `${subnets[step.subnet].replace(/^\d+$/, "subnet $&")}: `;
  const block = h("span.clip", {}, where, `block ${exact(step.height)}`);
  return h("div.moment", { key: `at ${row}`, "--row": row }, block, later);
}

/** An arrow has room for a few words, so it leaves out what the diagram already tells. */
function gist(reject) {
  const raised = reject.includes("Traceback (most recent call last)") && reject.match(/(?<=\n)[\w.]+: .*/g);
  if (raised) return raised.at(-1).replace(/'\.?$/, "");
  return reject.replace(/^(IC\d+: )?(Error from Canister [\w-]+: )?(Canister called `ic0.trap` with message: )?/, "");
}

function message({ kind, method, code, text, cycles }) {
  const carried = cycles !== "0" && h("span.carried", {}, `${brief(cycles)} cycles`);
  const title = { request: method, reject: code }[kind];
  const start = (kind === "reject" ? gist(text) : text).slice(0, 300).replace(/\s+/g, " ");
  return h("span.message", {}, h("span.words", {}, title && h("b", {}, title), " ", start), carried);
}

function execution({ context, instructions, committed, trap, prints }) {
  const [fate, tone] = trap ? ["trapped", "trapped"] : committed ? ["committed", "committed"] : [];
  return h("span.run", { class: tone },
    h("span", {}, h("b", {}, context.replace("non replicated ", "")), fate && [" ", h("span.fate", {}, fate)]),
    h("span.quiet", {}, `${brief(instructions)} instructions`),
    prints.slice(0, 2).map((it) => h("span.print", {}, it.slice(0, 200))));
}

function details(step) {
  const block = (title, text) => text && [h("dt", {}, title), h("dd", {}, h("pre", { tabindex: 0 }, text))];
  const fact = (title, text) => text && [h("dt", {}, title), h("dd", {}, text)];
  const cycles = step.cycles !== "0" && step.cycles && count(step.cycles, "cycle");
  if (step.kind === "request") {
    const waits = Object.entries(step.waits).map(([why, rounds]) => `${count(rounds, "round")} while ${WAITS[why] ?? why}`);
    return h("dl.facts", {},
      fact("Method", step.method), block("Arguments", step.text), fact("Attached", cycles), fact("Waited", waits.join(", and ")));
  }
  if (isAnswer(step)) {
    return h("dl.facts", {},
      block(step.code ?? "Reply", step.text), fact("Refunded", cycles), block("Responses differ", step.difference));
  }
  const { regions_accessed, regions_written, changed, instructions } = step.pages;
  const more = step.more_prints ? [`… and ${count(step.more_prints, "more print")}`] : [];
  return h("dl.facts", {},
    fact("Instructions", `${exact(step.instructions)}, of which ${exact(instructions)} for pages`),
    fact("Memory", `${count(regions_accessed, "region")} of 64 KiB accessed, ${exact(regions_written)} written, ${count(changed, "page")} of 4 KiB changed`),
    fact("Rounds", step.rounds > 1 && exact(step.rounds)),
    fact("State", step.committed ? "Its changes were committed." : "Its changes were thrown away."),
    block("Printed", [...step.prints, ...more].join("\n")),
    block("Trap", step.trap));
}
