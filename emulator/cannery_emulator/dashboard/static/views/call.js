// One call, as a sequence diagram with its bill.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { exact, label, span } from "../format.js";
import { billTable } from "../parts/bill.js";
import { sequenceDiagram } from "../parts/sequence.js";
import { address, card, empty, prose, refresh, tiles } from "../widgets.js";
import { outcomeBadge, withCallers } from "./calls.js";

const titleOf = (call, nameOf) => (call.canister ? `${nameOf(call.canister)}.${call.method}` : "A large call");

export function callView({ name = "" }) {
  const opened = new Set();
  let last;
  return {
    tab: "calls",
    title: (call) => call.method || "Call",
    seconds: (call) => (call.is_open ? 0 : Infinity),

    /** What is on the screen stays there when the network forgets the call. */
    async load() {
      if (!last || last.is_open) last = await ask("call", { name });
      return last;
    },

    render(call, clock) {
      const names = withCallers(call.names);
      const nameOf = (id) => label(id, names);
      const link = (id) => {
        const href = address("canister", { canister: id });
        return h(id in call.homes ? "a" : "span", { href: id in call.homes && href, title: id }, nameOf(id));
      };
      const role = (id) => {
        if (id in call.homes) return `subnet ${clock.subnets[call.homes[id]]}`;
        return id === "aaaaa-aa" ? id : id === call.caller ? "caller" : "canister";
      };
      const heading = (id) => [h("b.clip", {}, link(id)), h("span.quiet.clip", {}, role(id))];
      const note = (text) => h("span.quiet", {}, text);
      const isFree = !Object.keys(call.bill).length;
      return [
        h("div.heading", {},
          h("div.row", {}, h("h1.clip", {}, titleOf(call, nameOf)), call.outcome && outcomeBadge(call.outcome)),
          h("p.quiet.id.clip", {}, call.request_id ?? call.id)),
        tiles(
          ["Calls", exact(call.calls)],
          ["Instructions", exact(call.instructions)],
          ["Cycles", exact(call.cycles)],
          ["Answered in", call.latency_ns >= 100_000 ? span(call.latency_ns / 1e9) : "–"],
        ),
        card("Sequence", note(call.complete ? "Open a step for its details" : prose("It was too large to keep whole. `cannery trace` replays an update.")),
          call.steps.length ? sequenceDiagram(call, { heading, nameOf, subnets: clock.subnets, opened, redraw: refresh }) : empty("None of its steps was kept.")),
        card("Bill", note(call.is_open ? "In cycles, with what is prepaid for open calls" : "In cycles"),
          isFree ? empty("No canister paid for this call.") : billTable(call.bill, link)),
      ];
    },
  };
}
