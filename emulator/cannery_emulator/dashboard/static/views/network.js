// The subnets, with their nodes and their blocks as they arrive.

import { access, ask } from "../api.js";
import { h, svg } from "../dom.js";
import { brief, count, exact, size, sum, time } from "../format.js";
import { address, badge, card, control, tiles } from "../widgets.js";
import { callsTable } from "./calls.js";
import { faultList, faultOn, injectFault } from "./faults.js";

const LATEST_CALLS = 6;
const BLOCKS_IN_CHAIN = 10;

export const networkView = () => ({
  tab: "",
  title: () => "Network",
  seconds: () => 0,
  load: () => Promise.all([ask("network"), ask("calls", { limit: LATEST_CALLS })]),

  render([{ subnets }, calls], clock) {
    const total = (pick) => sum(subnets.map((it) => pick(it.totals)));
    const fees = total((it) => sum(Object.values(it.fees)));
    const since = "Since the network started";
    return [
      h("h1.unseen", {}, "Network"),
      tiles(
        ["Canisters", exact(total((it) => it.canisters))],
        ["Memory", size(total((it) => it.memory_bytes))],
        ["Calls", exact(total((it) => it.calls)), since],
        ["Rejects", exact(total((it) => it.rejects)), since],
        ["Instructions", brief(total((it) => it.instructions)), since],
        ["Cycles spent", brief(fees), `${since}: ${exact(fees)}`],
      ),
      h("div.subnets", {}, subnets.map((it, place) => subnetCard(it, place, clock, address("canisters", { subnet: place })))),
      card("Latest calls", h("a", { href: address("calls") }, "All calls"), callsTable(calls)),
    ];
  },
});

/** `href` is where its canisters are listed, if anywhere. */
export function subnetCard(subnet, place, clock, href) {
  const inject = (node) => injectFault(subnet, place, clock, node);
  const replicas = subnet.replicas > 1 ? [count(subnet.replicas, "replica")] : [];
  const facts = [subnet.kind, count(subnet.nodes, "node"), ...replicas].join(" · ");
  const canisters = count(subnet.totals.canisters, "canister");
  return card(`Subnet ${clock.subnets[place]}`,
    [subnet.halted && badge("Halted", "bad"), control("Inject a fault", () => inject(0), { class: "small" })],
    h("div.subnet", {},
      ring(subnet, inject),
      h("div.stack", {},
        h("p.quiet", { title: subnet.id }, `${facts} · `, h(href ? "a" : "span", { href }, canisters)),
        chain(subnet.blocks),
        activity(subnet.blocks))),
    faultList(subnet, place, clock),
    subnet.notices.map((it) => h("p.problem", {}, it)));
}

/** A click on a node is a short cut to what the button does. */
function ring(subnet, inject) {
  const radius = Math.min(10, 250 / subnet.nodes - 0.4);
  const nodes = Array.from({ length: subnet.nodes }, (_, node) => {
    const angle = (2 * Math.PI * node) / subnet.nodes;
    const transform = `translate(${(86 * Math.sin(angle)).toFixed(1)} ${(-86 * Math.cos(angle)).toFixed(1)})`;
    const fault = faultOn(subnet, node);
    const onclick = access.callers && (() => inject(node));
    return svg("g.node", { transform, class: fault?.tone, onclick },
      svg("title", {}, fault?.text ?? `Node ${node}`),
      svg(fault ? "rect" : "circle", fault ? { x: -radius, y: -radius, width: 2 * radius, height: 2 * radius, rx: 2 } : { r: radius }),
      radius > 6 && svg("text", { "font-size": 1.15 * radius }, node));
  });
  const height = exact(subnet.height);
  const label = `${count(subnet.nodes, "node")}, at height ${height}`;
  return svg("svg.ring", { viewBox: "-100 -100 200 200", role: "img", "aria-label": label },
    svg("circle.track", { r: 86 }),
    svg("circle.pulse", { r: 72, key: subnet.height }),
    nodes,
    svg("text.height", { y: -4, "font-size": Math.min(36, 200 / height.length) }, height),
    svg("text.quiet", { y: 26, "font-size": 15 }, "height"));
}

function chain(blocks) {
  if (!blocks.length) return h("p.quiet", {}, "No block yet. One is made when there is work.");
  const block = (it) =>
    h("li", { key: it.height, class: it.executions + it.ingress > 0 && "full", title: `${time(it.time_ns)}: ${count(it.ingress, "ingress message")}, ${count(it.instructions, "instruction")}` },
      h("b", {}, exact(it.height)),
      h("span", {}, it.executions ? count(it.executions, "run") : it.ingress ? `${exact(it.ingress)} in` : "empty"));
  return h("ol.chain", { "aria-label": "The latest blocks" }, blocks.slice(0, BLOCKS_IN_CHAIN).map(block));
}

function activity(blocks) {
  if (!blocks.length) return null;
  const most = Math.max(...blocks.map((it) => it.instructions));
  const bar = (it, place) => {
    // One install takes a thousand times what a call does.
    const height = Math.max((100 * Math.log1p(it.instructions / 1000)) / Math.log1p((most || 1) / 1000), 3);
    return svg("rect", { x: place, y: 100 - height, width: 0.72, height, class: !it.instructions && "idle" });
  };
  return h("figure.activity", {},
    svg("svg", { viewBox: "0 0 60 100", preserveAspectRatio: "none", "aria-hidden": "true" }, blocks.map(bar)),
    h("figcaption.quiet", {}, `Instructions by block${most ? `, on a log scale to ${brief(most)}` : ""}`));
}
