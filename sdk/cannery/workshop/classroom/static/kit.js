// All that a class's pages take from the dashboard.

export { access, order, request, silence } from "/_/dashboard/static/api.js";
export { state } from "/_/dashboard/static/bar.js";
export * from "/_/dashboard/static/dom.js";
export * from "/_/dashboard/static/format.js";
export { callCards } from "/_/dashboard/static/parts/call.js";
export { answerBox, methodForm } from "/_/dashboard/static/parts/form.js";
export { log } from "/_/dashboard/static/views/canister.js";
export { subnetCard } from "/_/dashboard/static/views/network.js";
export * from "/_/dashboard/static/widgets.js";

import { h } from "/_/dashboard/static/dom.js";

export const brand = () => h("span.brand", {}, h("img", { src: "/_/dashboard/static/icon.svg", alt: "" }), "Cannery");

/** A dialog that only tells. */
export function notice(title, ...content) {
  const close = h("div.row.end", {}, h("button", { autofocus: true }, "Close"));
  const form = h("form", { method: "dialog" }, h("h2", {}, title), content, close);
  const element = h("dialog.notice", { "aria-label": title, onclose: () => element.remove() }, form);
  document.body.append(element);
  element.showModal();
}
