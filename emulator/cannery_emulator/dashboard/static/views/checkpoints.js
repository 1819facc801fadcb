// The saved checkpoints: making one, and going back to one.

import { ask, order } from "../api.js";
import { h } from "../dom.js";
import { date, exact, size } from "../format.js";
import { control, dialog, empty, labelled, prose, table } from "../widgets.js";

function save() {
  dialog({
    title: "Save a checkpoint",
    content: [
      h("p", {}, "It keeps the state of every subnet. The network goes on."),
      labelled("Name (optional)", h("input", { name: "name", autocomplete: "off" })),
    ],
    verb: "Save",
    work: async ({ name }) => `Saved ${(await order("dashboard.save", { name: name.trim() || null })).name}.`,
  });
}

function restore({ name, height }) {
  dialog({
    title: `Restore ${name}?`,
    content: h("p", {}, `Every canister goes back to how it was at height ${exact(height)}. The present state is kept as a checkpoint.`),
    verb: "Restore",
    isDangerous: true,
    async work() {
      const { kept_as } = await order("dashboard.restore", { name });
      return `Restored ${name}.${kept_as ? ` Restoring ${kept_as} undoes this.` : ""}`;
    },
  });
}

const sound = (show) => (it) => !it.problem && show(it);

const COLUMNS = [
  ["Name", (it) => [it.name, it.problem && h("p.problem", {}, prose(it.problem))], "strong wrap"],
  ["Time", sound((it) => date(it.time_ns))],
  ["Height", sound((it) => exact(it.height)), "number"],
  ["Size", sound((it) => size(it.bytes)), "number"],
  ["Action", sound((it) => control("Restore", () => restore(it), { class: "small", "aria-label": `Restore ${it.name}` })), "number"],
];

export const checkpointsView = () => ({
  tab: "checkpoints",
  title: () => "Checkpoints",
  seconds: () => 3,
  load: () => ask("checkpoints"),

  render: (saved) => [
    h("div.heading", {}, h("h1", {}, "Checkpoints"), control("Save a checkpoint", save, { class: "primary" })),
    h("section.card", {},
      saved.length ? table(COLUMNS, saved, (it) => it.name) : empty("None is saved. A checkpoint lets you try something and come back.")),
  ],
});
