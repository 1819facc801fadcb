// Every canister, a page at a time.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { brief, count, exact, size } from "../format.js";
import { address, badge, empty, refresh, select, table } from "../widgets.js";

export function statusBadge({ status, module_hash }) {
  if (status === "running") return module_hash ? badge(status, "good") : badge("empty");
  return badge(status, "warn");
}

export function canistersView({ search = "", subnet = "", named = "", page = "1" }) {
  const filter = { search, subnet, named, page };

  /** The address follows, so that Back returns to the same page of the same search. */
  function change(changes) {
    Object.assign(filter, { page: 1 }, changes);
    history.replaceState(null, "", address("canisters", filter));
    refresh();
  }

  function toolbar(clock) {
    const subnets = clock.subnets.map((name, place) => [String(place), `Subnet ${name}`]);
    const onSubnet = ({ target }) => change({ subnet: target.value });
    const onNamed = ({ target }) => change({ named: target.checked ? "yes" : "" });
    return h("div.row", { role: "search" },
      h("label.row", {}, h("input", { type: "checkbox", checked: Boolean(named), onchange: onNamed }), "Only the project's"),
      subnets.length > 1 && select({ "aria-label": "Subnet", onchange: onSubnet }, [["", "All subnets"], ...subnets], subnet),
      h("input", {
        type: "search",
        value: search,
        placeholder: "Name or id",
        "aria-label": "Search by name or id",
        "aria-keyshortcuts": "/",
        oninput: ({ target }) => change({ search: target.value }),
      }));
  }

  function pager({ total, page_size }) {
    const [now, last] = [Number(filter.page), Math.max(Math.ceil(total / page_size), 1)];
    // Not `disabled`, which would take the focus away at either end.
    const to = (text, wanted) => {
      const target = Math.min(Math.max(wanted, 1), last);
      return h("button.small", { "aria-disabled": String(target === now), onclick: () => change({ page: target }) }, text);
    };
    return h("div.row.apart.pager", {},
      h("span.quiet", { role: "status" }, count(total, "canister")),
      Math.max(now, last) > 1 && h("div.row", {},
        to("First", 1), to("Previous", now - 1),
        h("span", {}, `Page ${exact(now)} of ${exact(last)}`),
        to("Next", now + 1), to("Last", last)));
  }

  return {
    tab: "canisters",
    title: () => "Canisters",
    seconds: () => 2,
    load: () => ask("canisters", filter),

    render(found, clock) {
      const cycles = (amount) => h("span", { title: exact(amount) }, brief(amount, 5));
      const columns = [
        ["Canister", (it) => h("a.id", { href: address("canister", { canister: it.id }) }, it.id)],
        ["Name", (it) => it.name, "clip strong"],
        ["Subnet", (it) => clock.subnets[it.subnet], "clip"],
        ["Status", statusBadge],
        ["Cycles", (it) => cycles(it.balance), "number"],
        ["Idle burn a day", (it) => cycles(it.idle_burn_per_day), "number"],
        ["Memory", (it) => size(it.memory_bytes), "number"],
      ];
      const isNarrowed = filter.search || filter.subnet || filter.named || found.total;
      const none = isNarrowed ? "No canister matches." : "There are no canisters yet. `cannery deploy` makes the project's.";
      return [
        h("div.heading", {}, h("h1", {}, "Canisters"), toolbar(clock)),
        h("section.card", {},
          found.canisters.length ? table(columns, found.canisters, (it) => it.id) : empty(none),
          found.total > 0 && pager(found)),
      ];
    },
  };
}
