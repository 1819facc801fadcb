// The teacher's board: the class, one student or the network, as the address says.

import { classView } from "./board/class.js";
import { invite } from "./board/invitation.js";
import { studentView } from "./board/student.js";
import { access, act, address, brand, control, h, order, prose, request, silence, state, subnetCard, toast, update } from "./kit.js";

const POLL_MS = 1500;
const TABS = [["", "Class"], ["network", "Network"]];

silence.text = "The class's server does not answer. `cannery workshop start` starts it.";

const main = document.querySelector("main");
let board, timer;
let turn = 0;

async function enter() {
  const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
  if (!ticket) return;
  history.replaceState(null, "", "#/");
  try {
    localStorage.setItem("cannery.token", await request("/board/enter", { method: "POST", body: ticket }));
  } catch (error) {
    toast(error.message, "bad");
  }
}

async function download() {
  const href = URL.createObjectURL(new Blob([await order("results")], { type: "text/csv" }));
  h("a", { href, download: "results.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function bar(view, trouble) {
  const tab = ([name, text]) => h("a", { href: address(name), "aria-current": name === view && "page" }, text);
  const give = (name) => () => act(async () => void (await order(name)));
  const [verb, name] = board.clock.is_paused ? ["Resume", "resume"] : ["Pause", "pause"];
  return [
    brand(),
    h("nav", { "aria-label": "Views" }, TABS.map(tab)),
    state(board.clock, trouble),
    h("div.row", { role: "group", "aria-label": "Controls" },
      control(verb, give(name), { id: "pause", title: "Stop or start making blocks" }),
      control("Step", give("step"), { title: "Make one block on each subnet, and pause" }),
      control("Export results", () => act(download)),
      control("Invite", () => act(invite), { class: "primary" })),
  ];
}

function render(view, parameters, student) {
  if (student) return studentView(student, board, parameters.get("lesson"));
  if (view !== "network") return classView(board);
  return h("div.subnets", {}, board.subnets.map((it, place) => subnetCard(it, place, board.clock)));
}

async function tick() {
  clearTimeout(timer);
  const own = ++turn;
  const [, view = "", query] = location.hash.match(/^#\/([^?]*)\??(.*)$/s) ?? [];
  const parameters = new URLSearchParams(query);
  let student, trouble;
  try {
    board = await order("board");
    access.callers = [];
    const id = parameters.get("id");
    if (view === "student" && board.students.some((it) => it.id === id)) student = await order("student", { student: id });
  } catch (error) {
    trouble = error;
  }
  if (own !== turn) return;

  if (!document.hidden) timer = setTimeout(tick, POLL_MS);
  if (trouble?.status === 403) {
    [board, trouble] = [];
    const advice = h("p", {}, prose("On the machine that serves the class, `cannery workshop board` opens it."));
    update(main, h("div.lost", {}, h("h1", {}, "This board is the teacher's"), advice));
  } else if (!trouble) update(main, render(view, parameters, student));
  const banners = trouble ? [trouble.message] : (board?.clock.halts ?? []);
  update(document.getElementById("bar"), board ? bar(view, trouble) : brand());
  update(document.getElementById("banners"), banners.map((it) => h("p.bad", {}, prose(it))));
}

const navigate = () => enter().then(tick);

addEventListener("hashchange", navigate);
addEventListener("refresh", tick);
document.addEventListener("visibilitychange", tick);
navigate();
