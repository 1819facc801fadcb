// A subnet's faults: told in words, injected and healed. They have the form that the core reads.

import { order } from "../api.js";
import { h, update } from "../dom.js";
import { exact } from "../format.js";
import { act, control, dialog, labelled, select } from "../widgets.js";

const number = (name, text, value, limits) =>
  labelled(text, h("input", { name, type: "number", value, min: 0, required: true, ...limits }));

const oneNode = ({ subnet, node }) => number("node", "Node", node, { max: subnet.nodes - 1 });

function ofOneNode(name, predicate, tone) {
  const encode = ({ node }) => ({ node: Number(node) });
  return { name, tone, fields: oneNode, encode, describe: ({ node }) => `Node ${node} ${predicate}` };
}

const KINDS = {
  crash: ofOneNode("Crash a node", "has crashed", "bad"),
  silent: ofOneNode("Keep a node from proposing blocks", "is silent", "warn"),
  two_faced: ofOneNode("Have a node propose two blocks at once", "is two-faced", "bad"),
  slow: {
    name: "Slow a node",
    tone: "warn",
    needsMainnetTiming: true,
    fields: (at) => [oneNode(at), number("seconds", "By seconds", 1, { min: 0.001, max: 300, step: 0.001 })],
    encode({ node, seconds }) {
      const ms = Math.round(seconds * 1000);
      return { node: Number(node), delay: { secs: Math.floor(ms / 1000), nanos: (ms % 1000) * 1e6 } };
    },
    describe: ({ node, delay }) => `Node ${node} is slow by ${delay.secs + delay.nanos / 1e9} s`,
  },
  partition: {
    name: "Cut nodes off from the rest",
    tone: "bad",
    fields({ node }) {
      const props = { name: "nodes", value: node, required: true, pattern: "[ ,]*[0-9][0-9 ,]*" };
      return labelled("Nodes, such as 0 1 2", h("input", props));
    },
    encode: ({ nodes }) => ({ nodes: [...new Set(nodes.match(/\d+/g).map(Number))].sort((a, b) => a - b) }),
    describe: ({ nodes }) => `Cut off from the rest: ${nodes.map((it) => `node ${it}`).join(", ")}`,
  },
  stall: {
    name: "Stall the stream to another subnet",
    fields({ place, clock }) {
      const others = [...clock.subnets.entries()].filter(([it]) => it !== place);
      return labelled("To subnet", select({ name: "to" }, others));
    },
    encode: ({ to }) => ({ to: Number(to) }),
    describe: ({ to }, clock) => `The stream to subnet ${clock.subnets[to]} is stalled`,
  },
  load: {
    name: "Add other people's updates",
    needsMainnetTiming: true,
    fields: () => [number("rate", "Each second", 500), number("instructions", "Instructions of each", 1_000_000)],
    encode: ({ rate, instructions }) => ({ updates_per_second: Number(rate), instructions: Number(instructions), bytes: 300 }),
    describe: (it) => `Other people send ${exact(it.updates_per_second)} updates a second`,
  },
  crowd: {
    name: "Add other people's busy canisters",
    fields: () => number("canisters", "Canisters", 100),
    encode: ({ canisters }) => ({ canisters: Number(canisters) }),
    describe: ({ canisters }) => `${exact(canisters)} of other people's canisters want a core`,
  },
};

function describe(fault, clock) {
  const [[kind, details]] = Object.entries(fault);
  return KINDS[kind].describe(details, clock);
}

/** How to draw a node that has a fault. */
export function faultOn(subnet, node) {
  for (const fault of subnet.faults) {
    const [[kind, details]] = Object.entries(fault);
    if (details.node === node || details.nodes?.includes(node)) {
      return { tone: KINDS[kind].tone, text: describe(fault) };
    }
  }
  return null;
}

export function faultList(subnet, place, clock) {
  const item = (fault) => {
    const text = describe(fault, clock);
    const heal = async () => {
      await order("heal", { subnet: place, fault });
      return `Healed: ${text}.`;
    };
    const button = control("Heal", () => act(heal), { class: "small", "aria-label": `Heal: ${text}` });
    return h("li", { key: JSON.stringify(fault) }, text, button);
  };
  return subnet.faults.length > 0 && h("ul.faults", { "aria-label": "Faults" }, subnet.faults.map(item));
}

export function injectFault(subnet, place, clock, node) {
  const offered = Object.entries(KINDS).filter(([kind]) => kind !== "stall" || clock.subnets.length > 1);
  const [fields, hint] = [h("div.row"), h("p.quiet")];
  const tolerated = Math.floor((subnet.nodes - 1) / 3);
  const onchange = () => {
    const chosen = KINDS[kind.value];
    fields.replaceChildren(...[chosen.fields({ subnet, place, clock, node })].flat());
    if (!chosen.needsMainnetTiming) {
      update(hint, chosen.tone && `The subnet halts when more than ${tolerated} of its ${subnet.nodes} nodes fail.`);
    } else update(hint, clock.timing === "instant" && "This shows only on a network with mainnet timing.");
  };
  const kind = select({ name: "kind", onchange }, offered.map(([key, it]) => [key, it.name]));
  onchange();
  dialog({
    title: `Inject a fault into subnet ${clock.subnets[place]}`,
    content: [labelled("Fault", kind), fields, hint],
    verb: "Inject",
    async work({ kind, ...values }) {
      const fault = { [kind]: KINDS[kind].encode(values) };
      await order("inject", { subnet: place, fault });
      return `${describe(fault, clock)}.`;
    },
  });
}
