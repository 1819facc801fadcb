// The student's page: joining, and then the lesson that the address names.

import { brand, brief, exact, h, labelled, notice, printable, prose, state, update } from "./kit.js";
import { openLesson } from "./lesson.js";
import { get, seat } from "./seat.js";

const POLL_MS = 3000;

const main = document.querySelector("main");
let me, lesson, trouble, timer, opening;
let code = "";
let isJoining = false;

/** What the link carries is taken out of the address, where it would be seen and bookmarked. */
function readLink() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (given.has("me")) [seat.token, me, lesson] = [given.get("me"), null, null];
  code = given.get("join") ?? code;
  if (given.has("me") || given.has("join")) history.replaceState(null, "", "#/");
}

async function poll() {
  clearTimeout(timer);
  try {
    if (seat.token) me = await get("");
    [trouble, isJoining] = [null, !seat.token];
    if (me) await turnToLesson();
    if (me) lesson?.watch(me);
  } catch (error) {
    isJoining = error.status === 401;
    if (isJoining) [me, lesson, trouble] = [];
    else if (error.status !== 429) trouble = error;
  }
  clearTimeout(timer);
  if (!isJoining && !document.hidden) timer = setTimeout(poll, POLL_MS);
  draw();
}

async function turnToLesson() {
  const names = me.lessons.map((it) => it.name);
  const wanted = [location.hash.slice(2), lesson?.name, me.lesson].find((it) => names.includes(it)) ?? names[0];
  if (wanted === lesson?.name || wanted === opening) return;
  opening = wanted;
  try {
    const opened = await openLesson(me.id, wanted, poll);
    if (opening !== wanted) return;
    lesson = opened;
    history.replaceState(null, "", `#/${wanted}`);
    scrollTo(0, 0);
  } finally {
    if (opening === wanted) opening = null;
  }
}

function joinForm() {
  const problem = h("p.problem", { role: "alert" });
  async function onsubmit(event) {
    event.preventDefault();
    const { code, name } = Object.fromEntries(new FormData(event.target));
    try {
      await seat.join(code, name);
      await poll();
    } catch (error) {
      update(problem, error.message);
    }
  }
  return h("form.card.stack.join", { onsubmit },
    h("h1", {}, "Join the class"),
    h("p.quiet", {}, "You will write a canister, and run it on the class's own network. There is nothing to install."),
    labelled("The class's code", h("input.code", { name: "code", value: code, required: true, autocomplete: "off", autocapitalize: "characters" })),
    labelled("Your name", h("input", { name: "name", required: true, maxlength: 60, autocomplete: "name" })),
    problem,
    h("button.primary", {}, "Join"));
}

const aboutMe = () => notice(me.name,
  h("p", {}, "Your calls come from this principal:"),
  h("pre.listing", {}, me.principal),
  h("p", {}, "This link is you, so keep it to yourself. It opens your work in another browser:"),
  h("pre.listing", {}, me.link),
  h("p", {}, "For Rust or your own editor, with Cannery installed:"),
  h("pre.listing", {}, `cannery workshop join '${me.link}' --language rust`));

function bar() {
  if (!me) return brand();
  const link = (it) => {
    const props = { href: `#/${it.name}`, title: it.title, "aria-current": it.name === lesson?.name && "page", class: it.is_passed && "passed" };
    return h("a", { ...props, "aria-label": `${it.number}. ${it.title}${it.is_passed ? ", passed" : ""}` }, it.number, it.is_passed && " ✓");
  };
  return [
    brand(),
    h("nav", { "aria-label": "Lessons" }, me.lessons.map(link)),
    h("span.quiet", { title: `${exact(me.cycles)} cycles, for new canisters and to refill them` }, `${brief(me.cycles)} cycles left`),
    state(me.clock, trouble),
    h("button.clip", { id: "me", onclick: aboutMe }, me.name),
  ];
}

function draw() {
  const paused = me?.clock.is_paused ? ["The teacher has paused the network. Queries are answered, and updates wait."] : [];
  const banners = trouble ? [trouble.message] : [...paused, ...(me?.clock.halts ?? [])];
  update(document.getElementById("bar"), bar());
  update(document.getElementById("banners"), banners.map((it) => h("p.warn", {}, prose(it))));
  if (!isJoining) update(main, me && lesson?.render(me));
  else if (!main.querySelector(".join")) {
    main.replaceChildren(joinForm());
    main.querySelector(code ? "[name=name]" : "[name=code]").focus();
  }
  if (lesson) document.title = `${printable(lesson.title)} · Cannery`;
}

function navigate() {
  readLink();
  if (isJoining) main.replaceChildren();
  poll();
}

addEventListener("hashchange", navigate);
addEventListener("refresh", draw);
document.addEventListener("visibilitychange", () => document.hidden || poll());
navigate();
