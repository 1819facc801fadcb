// Everyone at a glance, with those who are stuck first.

import { address, badge, brief, count, empty, exact, h, span, table, tiles } from "../kit.js";

const ONLINE_SECONDS = 15;

const isOnline = (it) => it.away_seconds !== null && it.away_seconds < ONLINE_SECONDS;

export function presence(student) {
  if (!student.has_joined) return badge("Not joined");
  if (student.trouble?.is_stuck) return badge("Stuck", "bad");
  return isOnline(student) ? badge("Here", "good") : badge(student.away_seconds ? `Away ${span(Math.round(student.away_seconds))}` : "Away");
}

/** A square for each lesson, which leads to the student's code for it. */
export function progress(student, lessons, current = student.lesson) {
  const square = ({ name, number, title }) => {
    const { is_passed, attempts = 0, hints = 0 } = student.work[name] ?? {};
    const words = `${title}: ${is_passed ? "passed, " : ""}${count(attempts, "check")}, ${count(hints, "hint")}`;
    const props = { href: address("student", { id: student.id, lesson: name }), title: words, "aria-label": words };
    return h("a", { ...props, class: is_passed ? "passed" : attempts > 0 && "tried", "aria-current": name === current && "step" }, is_passed ? "✓" : number);
  };
  return h("div.progress", {}, lessons.map(square));
}

function troubleOf({ trouble }) {
  if (!trouble) return null;
  const [first, ...rest] = trouble.text.split("\n");
  const history = `${count(trouble.times, "time")} in ${span(Math.max(Math.round(trouble.seconds), 1))}`;
  return h("div", { title: trouble.text }, h("div.clip", {}, h("b", {}, first), h("span.quiet", {}, ` · ${history}`)), h("div.clip.quiet", {}, rest.join(" ")));
}

export function classView({ title, lessons, students }) {
  const joined = students.filter((it) => it.has_joined);
  const urgency = (it) => (it.trouble?.is_stuck ? 0 : it.has_joined ? 1 : 2);
  const passes = joined.flatMap((it) => Object.values(it.work)).filter((it) => it.is_passed).length;
  const columns = [
    ["Student", (it) => h("a", { href: address("student", { id: it.id }) }, it.name), "clip strong"],
    ["Now", presence],
    ["Lessons", (it) => progress(it, lessons)],
    ["Trouble", troubleOf, "trouble"],
    ["Canisters", (it) => it.canisters, "number"],
    ["Allowance", (it) => h("span", { title: exact(it.cycles) }, brief(it.cycles)), "number"],
  ];
  return [
    h("h1.clip", {}, title),
    tiles(
      ["Joined", joined.length < students.length ? `${joined.length} of ${students.length}` : exact(joined.length)],
      ["Here now", exact(joined.filter(isOnline).length)],
      ["Stuck", exact(joined.filter((it) => it.trouble?.is_stuck).length), "Three failures in a row, or one that is five minutes old"],
      ["Lessons passed", exact(passes)],
    ),
    h("section.card", { id: "students" }, students.length
      ? table(columns, students.toSorted((a, b) => urgency(a) - urgency(b)), (it) => it.id)
      : empty("Nobody has joined yet. Press Invite, and show the class the code.")),
  ];
}
