// A figure over time. It holds between samples, so the line goes in steps.

import { h, svg } from "../dom.js";
import { date, time } from "../format.js";

const DAY_NS = 86_400e9;

/** `points` are times in nanoseconds with values, oldest first. `write(value, digits)` is text. */
export function chart(name, points, write) {
  const values = points.map(([, value]) => Number(value));
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const [first, last] = [points[0][0], points.at(-1)[0]];
  const x = (ns) => (last > first ? (100 * (ns - first)) / (last - first) : 0).toFixed(2);
  const y = (value) => (high > low ? 92 - (84 * (value - low)) / (high - low) : 50).toFixed(2);
  const turns = points.map(([ns], place) => `H${x(ns)}V${y(values[place])}`).join("");
  const line = `M0 ${y(values[0])}${turns}H100`;

  // A balance of trillions moves by millions, so the ends get the digits that tell them apart.
  const digits = high > low ? Math.min(Math.ceil(Math.log10(high / (high - low))) + 2, 15) : 3;
  const ends = (high > low ? [high, low] : [high]).map((it) => write(it, Math.max(digits, 3)));
  const when = last - first > DAY_NS ? (ns) => date(ns).slice(0, 16) : time;
  const summary = `${name}: ${ends.toReversed().join(" to ")}`;
  return h("div.chart", { role: "img", "aria-label": summary },
    h("div.scale", {}, ends.map((it) => h("span", {}, it))),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      svg("path.area", { d: `${line}V100H0Z` }),
      svg("path.line", { d: line })),
    h("div.times", {}, h("span", {}, when(first)), h("span", {}, when(last))));
}
