"""Students' canisters: made, filled and emptied by the teacher's key, within each one's limits."""

import asyncio
import time
import tomllib
from collections.abc import Mapping
from typing import Any, NamedTuple

from cannery.candid import NO_ARGUMENTS
from cannery.errors import UsageError
from cannery.network import install
from cannery.network.modules import Module
from cannery.workshop.classroom.network import SUBNETS, ClassNetwork
from cannery.workshop.classroom.records import Hosted, Student
from cannery.workshop.classroom.store import Store
from cannery.workshop.layout import introducing
from cannery.workshop.lesson import Lesson
from cannery_emulator import _native
from cannery_emulator.dashboard.views import interface_of
from cannery_emulator.values import Principal

GRANT = 2 * 10**12
"""What a new canister gets from the allowance, and what one that has run low is brought up to."""
_LOW = GRANT // 4
_INSTALLS_AT_ONCE = 6


class Surface(NamedTuple):
    interface: _native.Interface | None
    queries: frozenset[str]


class Hosting:
    """Whoever changes a student's canisters holds that student's lock."""

    def __init__(self, store: Store, network: ClassNetwork) -> None:
        self._store = store
        self._network = network
        self._installers = asyncio.Semaphore(_INSTALLS_AT_ONCE)
        self._surfaces: dict[str, Surface] = {}

    async def deploy(
        self, student: Student, lesson: Lesson, modules: Mapping[str, bytes], *, reinstall: bool
    ) -> dict[str, Any]:
        """`modules` are by name, with the student's own last. The given ones keep their state."""
        async with self._installers:
            await self._network.check_running()
            removed = await self._make_room(student, lesson, len(modules))
            placed = {name: await self._place(student, lesson, name) for name in modules}
            is_filled = {name: await self._fund(student, it) for name, it in placed.items()}
            if not all(is_filled.values()):
                settings = introducing({name: it.id for name, it in placed.items()})
                for it in placed.values():
                    await self._manage("update_settings", it, settings=settings)
            for name, module in modules.items():
                mode = "reinstall" if reinstall else "upgrade"
                mode = mode if is_filled[name] else "install"
                if name == lesson.canister or mode != "upgrade":
                    await self._install(placed[name], module, mode)
        return {"canister": placed[lesson.canister].id, "mode": mode, "removed": removed}

    async def fund_all(self, student: Student) -> None:
        for canister in student.deployed():
            await self._fund(student, canister)

    async def empty(self, student: Student, canister: Hosted) -> None:
        """Deleting it would mean waiting for its open calls, and paying to make the next."""
        summary = await self._network.summary(canister.id)
        if int(summary["balance"]) < int(summary["freezing_threshold"]) + _LOW // 10:
            # A frozen canister cannot even pay to be emptied.
            await self._manage("provisional_top_up_canister", canister, amount=_LOW)
            student.cycles = max(student.cycles - _LOW, 0)
        await self._manage("uninstall_code", canister)
        self._surfaces.pop(canister.id, None)
        canister.lesson, canister.name = None, ""
        self._store.save(student)

    async def surface(self, canister: str) -> Surface:
        if canister in self._surfaces:
            return self._surfaces[canister]
        return await self._look_at(canister)

    async def _look_at(self, canister: str) -> Surface:
        summary = await self._network.summary(canister)
        queries = frozenset(name for name, kind in summary["methods"] if "query" in kind)
        surface = Surface(await asyncio.to_thread(interface_of, summary), queries)
        self._surfaces[canister] = surface
        return surface

    async def _make_room(self, student: Student, lesson: Lesson, wanted: int) -> list[str]:
        """Empties the canisters of the lessons that were deployed longest ago, and names those."""
        removed: list[str] = []
        while True:
            others = [it for it in student.deployed() if it.lesson != lesson.name]
            if not others or len(others) + wanted <= self._store.settings.canisters:
                return removed
            removed.append(min(others, key=lambda it: it.deployed_at).lesson or "")
            for canister in [it for it in others if it.lesson == removed[-1]]:
                await self.empty(student, canister)

    async def _place(self, student: Student, lesson: Lesson, name: str) -> Hosted:
        subnet = subnet_of(lesson, name)
        own = [it for it in student.canisters if (it.lesson, it.name) == (lesson.name, name)]
        spare = [it for it in student.canisters if not it.lesson and it.subnet == subnet]
        canister = (own or spare or [await self._create(student, subnet)])[0]
        canister.lesson, canister.name, canister.deployed_at = lesson.name, name, time.time()
        self._store.save(student)
        return canister

    async def _create(self, student: Student, subnet: int) -> Hosted:
        if student.cycles < GRANT:
            raise _spent()
        settings = {"controllers": [self._store.settings.identity, student.identity]}
        made = await self._network.run(lambda net: install.create(net, GRANT, settings, subnet))
        student.cycles -= GRANT
        student.canisters.append(canister := Hosted(id=str(made), subnet=subnet))
        return canister

    async def _fund(self, student: Student, canister: Hosted) -> bool:
        """Returns whether it has a module."""
        summary = await self._network.summary(canister.id)
        if (balance := int(summary["balance"])) < _LOW:
            if balance + (amount := min(GRANT - balance, student.cycles)) < _LOW:
                raise _spent()
            await self._manage("provisional_top_up_canister", canister, amount=amount)
            student.cycles -= amount
            self._store.save(student)
        return summary["module_hash"] is not None

    async def _install(self, canister: Hosted, wasm: bytes, mode: str) -> None:
        module, target = Module(wasm, None, keeps_heap=False), Principal(canister.id)
        how = install.upgrade_mode(module) if mode == "upgrade" else mode
        await self._network.run(lambda net: install.install(net, target, module, NO_ARGUMENTS, how))
        await self._look_at(canister.id)

    async def _manage(self, method: str, canister: Hosted, **fields: object) -> None:
        request = {"canister_id": Principal(canister.id), **fields}
        await self._network.run(lambda net: net.management[method](request))


def subnet_of(lesson: Lesson, name: str) -> int:
    """The second, if the lesson's cannery.toml puts the canister on any but its own first."""
    try:
        config = tomllib.loads(lesson.given_files["cannery.toml"].decode("utf-8-sig"))
        wished = config["canisters"][name]["subnet"]
        first = config["network"]["subnets"][0].get("name")
    except (LookupError, TypeError, ValueError):
        return 0
    return 0 if wished in (0, first) else len(SUBNETS) - 1


def _spent() -> UsageError:
    return UsageError("Your allowance of cycles is spent. Ask the teacher for a top-up.")
