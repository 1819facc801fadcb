// What is above every view: the tabs, the clock and its controls, and word of any trouble.

import { access, order } from "./api.js";
import { h } from "./dom.js";
import { count, date } from "./format.js";
import { act, address, badge, control, dialog, labelled, prose, refresh, select } from "./widgets.js";

const TABS = [["", "Network"], ["canisters", "Canisters"], ["calls", "Calls"], ["checkpoints", "Checkpoints"]];
const UNITS = { second: 1, minute: 60, hour: 3_600, day: 86_400 };

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("cannery.theme") ?? "";

function isDark() {
  const { theme } = root.dataset;
  return theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

function switchTheme() {
  root.dataset.theme = isDark() ? "light" : "dark";
  localStorage.setItem("cannery.theme", root.dataset.theme);
  refresh();
}

function moveTime(clock) {
  const amount = h("input", { name: "amount", type: "number", min: 1, value: 1, required: true });
  const unit = select({ name: "unit" }, Object.keys(UNITS).map((it) => [it, `${it}s`]), "hour");
  dialog({
    title: "Move time forward",
    content: [
      h("p", {}, "Timers fall due and rent is charged. Only a checkpoint takes time back."),
      h("div.row", {}, labelled("By", amount), labelled("Unit", unit)),
    ],
    verb: "Move",
    async work({ amount, unit }) {
      await order("advance", { seconds: amount * UNITS[unit] });
      const later = clock?.is_paused ? " It shows with the next step." : "";
      return `Moved time forward by ${count(Number(amount), unit)}.${later}`;
    },
  });
}

export function state(clock, trouble) {
  if (trouble || !clock) return badge("Offline", "bad");
  if (clock.halts.length) return badge("Halted", "bad");
  return clock.is_paused ? badge("Paused", "warn") : badge("Running", "good");
}

export function bar(current, clock, trouble) {
  const tab = ([view, text], place) => {
    const props = { "aria-current": view === current && "page", "aria-keyshortcuts": place + 1 };
    return h("a", { href: address(view), ...props }, text);
  };
  const give = (name) => () => act(async () => void (await order(name)));
  const keyed = (key, title) => ({ "aria-keyshortcuts": key, title: `${title} (${key})` });
  const [verb, name] = clock?.is_paused ? ["Resume", "resume"] : ["Pause", "pause"];
  return [
    h("span.brand", {}, h("img", { src: "/_/dashboard/static/icon.svg", alt: "" }), "Cannery"),
    h("nav", { "aria-label": "Views" }, TABS.map(tab)),
    h("div.row", { id: "clock" },
      h("time", { title: "The canisters' time, in UTC" }, clock && date(clock.time_ns)),
      state(clock, trouble)),
    h("div.row", { role: "group", "aria-label": "Controls" },
      control(verb, give(name), { id: "pause", ...keyed("p", "Stop or start making blocks") }),
      control("Step", give("step"), keyed("s", "Make one block on each subnet, and pause")),
      control("Move time", () => moveTime(clock), keyed("t", "Move the canisters' clock forward")),
      h("button.plain", { onclick: switchTheme, title: "Switch the colours" }, isDark() ? "Light" : "Dark")),
  ];
}

export function banners(clock, trouble) {
  const banner = (text, tone) => h("p", { class: tone, key: text }, prose(text));
  if (trouble) return banner(trouble.message, "bad");
  const advice = "This page is read-only. To call and control, open it with `cannery dashboard`.";
  return [!access.callers && banner(advice), clock.halts.map((it) => banner(it, "bad"))];
}

/** A key does what the element that names it in `aria-keyshortcuts` does. */
export function shortcuts(event) {
  const isTyping = event.target.closest("input, select, textarea, dialog");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const named = [...document.querySelectorAll("[aria-keyshortcuts]")];
  const element = named.find((it) => it.getAttribute("aria-keyshortcuts") === event.key);
  if (!element) return;
  event.preventDefault();
  if (element.matches("input")) element.focus();
  else element.click();
}
