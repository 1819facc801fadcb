// A call's bill: a row for each canister, a column for each kind of fee, and what they come to.

import { h } from "../dom.js";
import { exact, sum } from "../format.js";

const MAX_ROWS = 100;
const TRANSFERS = ["sent", "received", "minted"];

const feesOf = (entry) => sum(Object.values(entry.fees));
const changeOf = (entry) => sum([entry.minted, entry.received]) - BigInt(entry.sent) - feesOf(entry);

export const feeName = (kind) => kind[0].toUpperCase() + kind.slice(1).replaceAll("_", " ");

/** `bill` is a trace's, and `heading(id)` is what stands for a canister. */
export function billTable(bill, heading) {
  const entries = Object.entries(bill).toSorted(([, a], [, b]) => Number(feesOf(b) - feesOf(a)));
  const kinds = [...new Set(entries.flatMap(([, it]) => Object.keys(it.fees)))].sort();
  const isUsed = ([, amount]) => entries.some(([, it]) => BigInt(amount(it)) !== 0n);
  const columns = [
    ...kinds.map((kind) => [feeName(kind), (it) => it.fees[kind] ?? 0]).filter(isUsed),
    ["All fees", feesOf, "strong"],
    ...TRANSFERS.map((name) => [feeName(name), (it) => it[name]]).filter(isUsed),
    ["Change in balance", changeOf, "strong"],
  ];
  const line = (title, group) => {
    const cell = ([, amount, kind]) => {
      const total = sum(group.map(([, it]) => amount(it)));
      return h("td.number", { class: kind }, total ? exact(total) : "–");
    };
    return h("tr", {}, h("th.clip", { scope: "row" }, title), columns.map(cell));
  };
  const head = columns.map(([name]) => h("th.number", { scope: "col" }, name));
  const rest = entries.slice(MAX_ROWS);
  return h("div.scroll", {},
    h("table.bill", {},
      h("thead", {}, h("tr", {}, h("th", { scope: "col" }, "Canister"), head)),
      h("tbody", {},
        entries.slice(0, MAX_ROWS).map((it) => line(heading(it[0]), [it])),
        rest.length > 0 && line(`${exact(rest.length)} more`, rest)),
      entries.length > 1 && h("tfoot", {}, line("Total", entries))));
}
