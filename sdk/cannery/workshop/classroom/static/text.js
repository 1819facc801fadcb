// A lesson's text, from the tree that `markup.py` makes of it.

import { listing } from "./colours.js";
import { h } from "./kit.js";

const VERBS = { deploy: "Deploy", check: "Check", call: "Call" };

/** `run(action)` does what a command would. */
export function lessonText(nodes, run) {
  const command = ({ text, action }) =>
    h("li", {},
      h("code", {}, text),
      action
        ? h("button.small", { onclick: () => run(action), "aria-label": `Run: ${text}` }, VERBS[action.kind])
        : text.trim() && h("span.quiet", { title: "This page has no such command." }, "in a terminal"));
  const draw = (node) => {
    if (typeof node === "string") return node;
    const [tag, props, children] = node;
    if (tag === "commands") return h("ul.commands", {}, props.lines.map(command));
    if (tag === "listing") return listing(props.code, props.language);
    return h(tag, props, children.map(draw));
  };
  return nodes.map(draw);
}
