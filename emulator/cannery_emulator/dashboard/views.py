"""What each view of the page shows. Every answer has a bounded size, whatever the network's."""

import asyncio
import json
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from cannery_emulator import _native, legible
from cannery_emulator.cluster import Cluster
from cannery_emulator.dashboard import sequence
from cannery_emulator.errors import CanneryError, UsageError, suggest
from cannery_emulator.names import names_by_id
from cannery_emulator.values import Principal, describe

PAGE = 25
_BLOCKS = 60
_CALLS = 100
_TASKS_KEPT = 256  # by each subnet
_JOINED = 2_000
# What CDKs export for their timers. Only the canister itself can call those.
_INTERNAL = "<cannery> ", "<ic-cdk internal> "
_LOG_RECORDS = 200

Json = dict[str, Any]


class Missing(CanneryError):
    """What was asked about is not there, or is there no longer."""


class Views:
    """The parameters come from a URL, so all are text."""

    def __init__(self, cluster: Cluster, state_dir: Path) -> None:
        self._cluster = cluster
        self._state_dir = state_dir
        # The totals of finished trees that may cross subnets, by their call's id and time.
        self._joined: dict[tuple[str, int], Json] = {}

    async def clock(self) -> Json:
        subnets, standing = await self._subnets(), self._cluster.standing()
        return {
            "time_ns": max(it["now_ns"] for it in subnets),
            "is_paused": standing["is_paused"],
            "timing": self._cluster.plan.timing,
            "halts": [it["halted"] for it in subnets if it["halted"]],
            "subnets": [it["name"] or str(place) for place, it in enumerate(subnets)],
        }

    async def network(self) -> Json:
        subnets = await self._subnets()
        totals, blocks = await self._ask_all("totals"), await self._ask_all({"blocks": _BLOCKS})
        shown = "id", "name", "kind", "nodes", "profile", "height", "faults", "halted", "notices"
        return {
            "subnets": [
                {key: it[key] for key in shown}
                | {"replicas": len(it["replicas"]), "totals": total, "blocks": recent}
                for it, total, recent in zip(subnets, totals, blocks, strict=True)
            ]
        }

    async def canisters(
        self, search: str = "", page: str = "1", subnet: str = "", named: str = ""
    ) -> Json:
        """Those that the search finds by name come first, and then those that it finds by id."""
        text, names = search.strip().lower(), await self._names()
        count = len(self._cluster.subnets)
        places = [_number(subnet, "subnet", 0, count - 1)] if subnet else range(count)
        offset = (_number(page, "page", 1, 10**9) - 1) * PAGE

        def is_listed_by_name(canister: str, name: str) -> bool:
            is_in_name, is_in_id = text in name.lower(), text in canister
            is_found = is_in_name or is_in_id if named else is_in_name and not is_in_id
            return is_found and self._cluster.route(bytes(Principal(canister))) in places

        by_name = sorted(
            (it for it in names if is_listed_by_name(it, names[it])), key=names.__getitem__
        )
        found = await asyncio.gather(*map(self._inspect, by_name[offset : offset + PAGE]))
        rows, total = [it for it in found if it], len(by_name)
        for place in () if named else places:
            start, end = max(offset - total, 0), max(offset + PAGE - total, 0)
            question = {"offset": start, "limit": end - start, "containing": text}
            answer = await self._ask(place, {"canisters": question})
            rows += answer["canisters"]
            total += answer["total"]
        shown = "id", "subnet", "status", "module_hash", "balance", "memory_bytes"
        return {
            "total": total,
            "page_size": PAGE,
            "canisters": [
                {key: it[key] for key in (*shown, "idle_burn_per_day")}
                | {"name": names.get(it["id"])}
                for it in rows
            ],
        }

    async def canister(self, canister: str) -> Json:
        found = await self.find(canister)
        interface = await asyncio.to_thread(interface_of, found)
        # Candid has the last word on a method, and the module may export more than it lists.
        kinds = {
            name: "query" if "query" in kind else "update"
            for name, kind in found["methods"]
            if not name.startswith(_INTERNAL)
        }
        for name, signature in interface.methods() if interface else ():
            kinds[name] = "query" if signature.is_query else "update"
        logs = found["logs"][-_LOG_RECORDS:]
        return {key: it for key, it in found.items() if key not in ("account", "candid")} | {
            "name": (await self._names()).get(found["id"]),
            "methods": sorted(kinds.items()),
            "logs": [it | {"content": legible.text(bytes.fromhex(it["content"]))} for it in logs],
            "earlier_logs": len(found["logs"]) - len(logs),
        }

    async def method(self, canister: str, name: str) -> Json:
        """Its `types`, as `Signature.types` has them, and its `signature`, if Candid says."""
        found = await self.find(canister)
        interface = await asyncio.to_thread(interface_of, found)
        if signature := signature_of(interface, name):
            return {
                "signature": legible.text(str(signature)),
                "types": json.loads(signature.types()),
            }
        if name not in (exported := dict(found["methods"])):
            raise Missing(f"The canister has no method {describe(name)}. {suggest(name, exported)}")
        return {"signature": None, "types": None}

    async def calls(self, canister: str = "", limit: str = str(_CALLS), users: str = "") -> Json:
        """With `users`, tasks are left out: a heartbeat's would soon be all that shows."""
        count = _number(limit, "limit", 1, _CALLS)
        spare = _TASKS_KEPT * len(self._cluster.subnets) if users else 0
        found = await self._cluster.calls(
            count + spare, str(Principal(canister)) if canister else None
        )
        calls = [it for it in found if not users or it["kind"] != "task"][:count]
        calls = [it | await self._totals(it) for it in calls]
        return {
            "names": await self._names(),
            "calls": [it | {"method": legible.line(it["method"] or "")} for it in calls],
        }

    async def _totals(self, line: Json) -> Json:
        """A subnet lists a call with only its own part of the tree."""
        if line["calls"] == 1 or line["kind"] == "query" or len(self._cluster.subnets) == 1:
            return {}
        if known := self._joined.get(key := (line["id"], line["time_ns"])):
            return known
        if not (found := await self._cluster.trace(line["request_id"] or line["id"])):
            return {}
        trace = json.loads(found)
        totals = {it: trace[it] for it in ("instructions", "cycles")}
        totals["calls"] = len(trace["calls"])
        if line["outcome"] != "open" and not sequence.is_open(trace):
            self._joined[key] = totals
            if len(self._joined) > _JOINED:
                del self._joined[next(iter(self._joined))]
        return totals

    async def call(self, name: str) -> Json:
        if not (found := await self._cluster.trace(name)):
            raise Missing(
                "That call is in no recent block. If it is waiting for one, it will show here. "
                "If it is an older update, `cannery trace` finds it by replay."
            )
        trace = json.loads(found)
        diagram = sequence.Diagram(trace)
        canisters = {it: await self._inspect(it) for it in diagram.callees}

        def draw() -> Json:
            return diagram.draw({key: interface_of(it) for key, it in canisters.items() if it})

        return await asyncio.to_thread(draw) | {
            "names": await self._names(),
            "homes": {key: it["subnet"] for key, it in canisters.items() if it},
        }

    async def find(self, canister: str) -> Json:
        if not (found := await self._inspect(canister)):
            raise Missing(f"This network has no canister {canister}.")
        return found

    async def _inspect(self, canister: str) -> Json | None:
        principal = Principal(canister)
        place = self._cluster.route(bytes(principal))
        found: Json | None = await self._cluster.inspect(place, {"canister": str(principal)})
        return found

    async def _names(self) -> dict[str, str]:
        return await names_by_id(self._state_dir, self._cluster)

    async def _subnets(self) -> list[Json]:
        if not (subnets := await self._cluster.describe()):
            raise _restarting()
        return subnets

    async def _ask(self, place: int, question: object) -> Any:
        if (answer := await self._cluster.inspect(place, question)) is None:
            raise _restarting()
        return answer

    async def _ask_all(self, question: object) -> list[Any]:
        places = range(len(self._cluster.subnets))
        return await asyncio.gather(*(self._ask(it, question) for it in places))


def interface_of(canister: Json) -> _native.Interface | None:
    return _parse(canister["candid"]) if canister["candid"] else None


def signature_of(interface: _native.Interface | None, method: str) -> _native.Signature | None:
    return dict(interface.methods()).get(method) if interface else None


@lru_cache(maxsize=32)
def _parse(candid: str) -> _native.Interface | None:
    """A module may carry anything there, and can still be called with untyped Candid."""
    try:
        return _native.Interface(candid)
    except CanneryError:
        return None


def _number(text: str, what: str, least: int, most: int) -> int:
    if not re.fullmatch("[0-9]{1,10}", text) or not least <= int(text) <= most:
        raise UsageError(f"The {what} is from {least:,} to {most:,}, not {describe(text)}.")
    return int(text)


def _restarting() -> CanneryError:
    return CanneryError("A subnet's process is being started again.")
