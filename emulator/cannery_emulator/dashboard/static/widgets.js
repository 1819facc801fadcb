// The small pieces that every view is made of.

import { access } from "./api.js";
import { h, update } from "./dom.js";

export function address(view, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value || value === 0);
  return `#/${view}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

/** A sentence of Cannery's own, in which `commands` are marked. */
export function prose(text) {
  return text.split("`").map((part, place) => (place % 2 ? h("code", {}, part) : part));
}

export function card(title, aside, ...content) {
  const heading = h("header", {}, h("h2", {}, title), aside);
  return h("section.card", { key: title, "aria-label": title }, heading, content);
}

export const empty = (text) => h("p.empty", {}, prose(text));

/** The tone is good, bad, warn or none. */
export const badge = (text, tone) => h("span.badge", { class: tone }, text);

export function tiles(...figures) {
  const tile = ([name, value, title]) =>
    h("div", { title }, h("dt", {}, name), h("dd", {}, value));
  return h("dl.tiles", {}, figures.map(tile));
}

/** Each column is a heading, what a row shows under it, and optionally a class. */
export function table(columns, rows, keyOf) {
  const head = columns.map(([name, , kind]) => h("th", { scope: "col", class: kind }, name));
  const cells = (row) => columns.map(([, show, kind]) => h("td", { class: kind }, show(row)));
  const body = rows.map((row) => h("tr", { key: keyOf(row) }, cells(row)));
  return h("div.scroll", {}, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}

/** A button that gives an order, and so is off while the page is read-only. */
export function control(text, onclick, props = {}) {
  return h("button", { type: "button", disabled: !access.callers, onclick, ...props }, text);
}

let fading;

export function toast(text, tone) {
  const place = document.getElementById("toast");
  update(place, h("p", { class: tone }, prose(text)));
  clearTimeout(fading);
  fading = setTimeout(() => update(place), 6_000);
}

/** Has the page ask again now, as something has changed. */
export const refresh = () => dispatchEvent(new Event("refresh"));

/** Runs `work`, and tells what it returns or what went wrong. */
export async function act(work) {
  try {
    const said = await work();
    if (said) toast(said);
  } catch (error) {
    toast(error.message, "bad");
  }
  refresh();
}

/** Asks before doing. `work` is given the form's values, and the dialog stays if it fails. */
export function dialog({ title, content, verb, isDangerous = false, work }) {
  const problem = h("p.problem", { role: "alert" });
  const submit = h("button", { class: isDangerous ? "danger" : "primary" }, verb);
  const close = () => element.close();
  const cancel = h("button", { type: "button", autofocus: isDangerous, onclick: close }, "Cancel");

  async function onsubmit(event) {
    event.preventDefault();
    if (submit.ariaBusy) return;
    submit.ariaBusy = "true";
    try {
      toast(await work(Object.fromEntries(new FormData(event.target))));
      close();
    } catch (error) {
      update(problem, prose(error.message));
    }
    submit.ariaBusy = null;
    refresh();
  }

  const buttons = h("div.row.end", {}, cancel, submit);
  const form = h("form", { onsubmit }, h("h2", {}, title), content, problem, buttons);
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() }, form);
  document.body.append(element);
  element.showModal();
}

export const labelled = (text, input) => h("label.labelled", {}, h("span", {}, text), input);

/** Each option is a value and its text. */
export function select(props, options, chosen) {
  const option = ([value, text]) => h("option", { value, key: value, selected: value === chosen }, text);
  return h("select", props, options.map(option));
}
