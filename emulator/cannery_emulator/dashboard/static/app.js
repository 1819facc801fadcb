// Picks the view that the address names, and keeps it fresh.
//
// A view is made from the address's parameters. It has a `tab`, `load()`, which asks the network,
// `render(data, clock)`, `title(data)`, and `seconds(data)`, the wait until it is loaded again.

import { access, ask } from "./api.js";
import { bar, banners, shortcuts } from "./bar.js";
import { h, printable, update } from "./dom.js";
import { callView } from "./views/call.js";
import { callsView } from "./views/calls.js";
import { canisterView } from "./views/canister.js";
import { canistersView } from "./views/canisters.js";
import { checkpointsView } from "./views/checkpoints.js";
import { networkView } from "./views/network.js";
import { prose, toast } from "./widgets.js";

const VIEWS = new Map([
  ["", networkView],
  ["canisters", canistersView],
  ["canister", canisterView],
  ["calls", callsView],
  ["call", callView],
  ["checkpoints", checkpointsView],
]);
const TICK_MS = 500;

const main = document.querySelector("main");
let view, clock, timer;
let isShown = false;
let dueAt = 0;
let turn = 0;

async function navigate(event) {
  await access.enter().catch((error) => toast(error.message, "bad"));
  const [, name = "", query] = location.hash.match(/^#\/([^?]*)\??(.*)$/s) ?? [];
  view = (VIEWS.get(name) ?? networkView)(Object.fromEntries(new URLSearchParams(query)));
  isShown = false;
  if (event) main.focus({ preventScroll: true });
  main.ariaBusy = "true";
  refresh();
}

function refresh() {
  dueAt = 0;
  tick();
}

function show(title, content) {
  if (!isShown) {
    main.replaceChildren();
    scrollTo(0, 0);
  }
  isShown = true;
  update(main, content);
  main.ariaBusy = null;
  document.title = `${printable(title).slice(0, 80)} · Cannery`;
}

/** The next is timed from the end of this one, so a slow network is not asked more and more. */
async function tick() {
  if (!view) return;
  clearTimeout(timer);
  const own = ++turn;
  const loading = performance.now() >= dueAt ? view.load() : null;
  const [now, loaded] = await Promise.allSettled([ask("clock"), loading, access.check()]);
  if (own !== turn) return;

  if (!document.hidden) timer = setTimeout(tick, TICK_MS);
  clock = now.value ?? clock;
  // A view that is refused is replaced. One that only got no answer stays, under a banner.
  const isRefused = [400, 404].includes(loaded.reason?.status);
  const trouble = now.reason ?? (isRefused ? null : loaded.reason);
  update(document.getElementById("bar"), bar(view.tab, clock, trouble));
  update(document.getElementById("banners"), banners(clock, trouble));
  if (isRefused) {
    const reason = h("p", {}, prose(loaded.reason.message));
    show("Not found", h("div.lost", { key: "lost" }, h("h1", {}, "Nothing to show"), reason));
  } else if (loaded.value && clock) {
    dueAt = performance.now() + 1000 * view.seconds(loaded.value);
    show(view.title(loaded.value), view.render(loaded.value, clock));
  }
}

addEventListener("hashchange", navigate);
addEventListener("refresh", refresh);
addEventListener("keydown", shortcuts);
document.addEventListener("visibilitychange", refresh);
navigate();
