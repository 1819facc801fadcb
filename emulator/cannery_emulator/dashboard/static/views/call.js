// One call, as a sequence diagram with its bill.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { label } from "../format.js";
import { callCards } from "../parts/call.js";
import { address } from "../widgets.js";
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
      return [
        h("div.heading", {},
          h("div.row", {}, h("h1.clip", {}, titleOf(call, nameOf)), call.outcome && outcomeBadge(call.outcome)),
          h("p.quiet.id.clip", {}, call.request_id ?? call.id)),
        callCards(call, { link, nameOf, subnets: clock.subnets, opened }),
      ];
    },
  };
}
