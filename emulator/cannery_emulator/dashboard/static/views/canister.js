// One canister: its cycles and memory over time, its methods, its log and its calls.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { brief, count, date, exact, size, span, time } from "../format.js";
import { feeName } from "../parts/bill.js";
import { chart } from "../parts/chart.js";
import { address, card, empty, tiles } from "../widgets.js";
import { callPanel } from "./calling.js";
import { callsTable } from "./calls.js";
import { statusBadge } from "./canisters.js";

const LATEST_CALLS = 8;

export function canisterView({ canister = "" }) {
  const panel = callPanel(canister);
  return {
    tab: "canisters",
    title: ([it]) => it.name ?? it.id,
    seconds: () => 1,
    load: () => Promise.all([ask("canister", { canister }), ask("calls", { canister, limit: LATEST_CALLS })]),

    render([it, calls], clock) {
      const samples = [...it.history, [Math.max(clock.time_ns, it.history.at(-1)?.[0] ?? 0), it.balance, it.memory_bytes]];
      const over = (column) => samples.map((sample) => [sample[0], sample[column]]);
      return [
        h("div.heading", {},
          h("div.row", {}, h("h1.clip", {}, it.name ?? it.id), statusBadge(it)),
          h("p.quiet", {}, it.name && [h("span.id", {}, it.id), " "], `on subnet ${clock.subnets[it.subnet]}`)),
        tiles(
          ["Cycles", brief(it.balance, 5), exact(it.balance)],
          ["Idle burn a day", brief(it.idle_burn_per_day), exact(it.idle_burn_per_day)],
          ["Frozen in, if idle", untilFrozen(it)],
          ["Memory", size(it.memory_bytes), count(it.memory_bytes, "byte")],
          ["Open calls", exact(it.open_calls)],
        ),
        h("div.columns", {},
          card("Call a method", null, panel(it)),
          h("div.stack", {},
            card("Cycles", h("span.quiet", {}, "Open calls prepay, and make it dip"), chart("Cycles", over(1), brief)),
            card("Memory", null, chart("Memory", over(2), size)))),
        card("Log", null, log(it)),
        card("Latest calls", h("a", { href: address("calls", { canister }) }, "All its calls"), callsTable(calls)),
        card("Details", null, details(it)),
      ];
    },
  };
}

function untilFrozen({ balance, freezing_threshold, idle_burn_per_day }) {
  const spare = BigInt(balance) - BigInt(freezing_threshold);
  if (spare < 0n) return "frozen";
  return Number(idle_burn_per_day) ? span((86_400 * Number(spare)) / Number(idle_burn_per_day)) : "never";
}

export function log({ logs, earlier_logs }) {
  if (!logs.length) return empty("It has printed nothing.");
  const record = (it) => h("li", { key: it.index }, h("time", { title: date(it.time_ns) }, time(it.time_ns)), h("pre", {}, it.content));
  const earlier = earlier_logs > 0 && h("li.quiet", {}, `${count(earlier_logs, "earlier record")} not shown`);
  // The box is laid out from its end, so that it starts at the newest record and follows it.
  return h("div.log", { tabindex: 0, role: "log", "aria-label": "Records" }, h("ol", {}, earlier, logs.map(record)));
}

function details(it) {
  const spent = Object.entries(it.spent).filter(([, cycles]) => cycles !== "0");
  const facts = [
    ["Module", it.module_hash ? h("span.id", {}, it.module_hash) : "none"],
    ["Controllers", it.controllers.length ? it.controllers.map((id) => h("div.id", {}, id)) : "none"],
    ["Created", date(it.created_ns)],
    ["Heap", size(it.heap_bytes)],
    ["Stable memory", size(it.stable_bytes)],
    ["Queued", count(it.queued, "message")],
    ["Timer", it.timer_ns ? date(it.timer_ns) : "not set"],
    ["Heartbeat", it.has_heartbeat ? "yes" : "no"],
    ["Freezes below", count(it.freezing_threshold, "cycle")],
    ["Reserved", count(it.reserved, "cycle")],
    ...spent.map(([kind, cycles]) => [`Paid for ${feeName(kind).toLowerCase()}`, count(cycles, "cycle")]),
  ];
  return h("dl.facts", {}, facts.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}
