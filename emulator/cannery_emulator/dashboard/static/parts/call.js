// One call's totals, its sequence diagram and its bill.

import { h } from "../dom.js";
import { exact, span } from "../format.js";
import { card, empty, prose, refresh, tiles } from "../widgets.js";
import { billTable } from "./bill.js";
import { sequenceDiagram } from "./sequence.js";

/** `link(id)` is what stands for a principal. The rest is as for `sequenceDiagram`. */
export function callCards(call, { link, nameOf, subnets, opened }) {
  const role = (id) => {
    if (id in call.homes) return `subnet ${subnets[call.homes[id]]}`;
    return id === "aaaaa-aa" ? id : id === call.caller ? "caller" : "canister";
  };
  const heading = (id) => [h("b.clip", {}, link(id)), h("span.quiet.clip", {}, role(id))];
  const note = (text) => h("span.quiet", {}, text);
  const isFree = !Object.keys(call.bill).length;
  return [
    tiles(
      ["Calls", exact(call.calls)],
      ["Instructions", exact(call.instructions)],
      ["Cycles", exact(call.cycles)],
      ["Answered in", call.latency_ns >= 100_000 ? span(call.latency_ns / 1e9) : "–"],
    ),
    card("Sequence", note(call.complete ? "Open a step for its details" : prose("It was too large to keep whole. `cannery trace` replays an update.")),
      call.steps.length ? sequenceDiagram(call, { heading, nameOf, subnets, opened, redraw: refresh }) : empty("None of its steps was kept.")),
    card("Bill", note(call.is_open ? "In cycles, with what is prepaid for open calls" : "In cycles"),
      isFree ? empty("No canister paid for this call.") : billTable(call.bill, link)),
  ];
}
