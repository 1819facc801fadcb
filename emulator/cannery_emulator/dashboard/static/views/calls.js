// The latest calls, of the network or of one canister.

import { access, ask } from "../api.js";
import { h } from "../dom.js";
import { brief, date, exact, label, time } from "../format.js";
import { address, badge, empty, refresh, table } from "../widgets.js";

const TONES = { replied: "good", rejected: "bad", open: "warn" };

export const outcomeBadge = (outcome, text) => badge(text ?? outcome, TONES[outcome]);

/** The canisters' names, and those of the identities that the page can call as. */
export function withCallers(names) {
  return { ...Object.fromEntries(access.callers?.map(([name, id]) => [id, name]) ?? []), ...names };
}

export function callsTable({ calls, names }) {
  if (!calls.length) return empty("There have been no calls since the network started.");
  const known = withCallers(names);
  const party = (id) => id && h("span", { title: id }, label(id, known));
  const amount = (number) => h("span", { title: exact(number) }, brief(number));
  const columns = [
    ["Time", (it) => h("time.quiet", { title: date(it.time_ns) }, time(it.time_ns))],
    ["Canister", (it) => party(it.canister), "clip"],
    ["Method", (it) => h("a", { href: address("call", { name: it.id }) }, it.method || "(no name)"), "clip strong"],
    ["Kind", (it) => it.kind],
    ["Caller", (it) => it.kind !== "task" && party(it.caller), "clip"],
    ["Outcome", (it) => outcomeBadge(it.outcome, it.error_code && `rejected ${it.error_code}`)],
    ["Calls", (it) => exact(it.calls), "number"],
    ["Instructions", (it) => amount(it.instructions), "number"],
    ["Cycles", (it) => amount(it.cycles), "number"],
  ];
  return table(columns, calls, (it) => it.id);
}

export function callsView({ canister = "", users = "" }) {
  const filter = { canister, users };

  function onchange({ target }) {
    filter.users = target.checked ? "yes" : "";
    history.replaceState(null, "", address("calls", filter));
    refresh();
  }

  return {
    tab: "calls",
    title: () => "Calls",
    seconds: () => 1,
    load: () => ask("calls", filter),

    render: (found) => [
      h("div.heading", {},
        h("h1.clip", {}, canister ? `Calls to ${found.names[canister] ?? canister}` : "Calls"),
        h("div.row", {},
          h("label.row", {}, h("input", { type: "checkbox", checked: Boolean(users), onchange }), "Hide timers and heartbeats"),
          canister && h("a", { href: address("calls") }, "Of all canisters"))),
      h("section.card", {}, callsTable(found)),
    ],
  };
}
