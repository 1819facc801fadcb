"""Builds and checks, each in a child process, and only a few at a time."""

import asyncio
import multiprocessing
from collections import OrderedDict
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from cannery.compiler.canister import Compiler
from cannery.cores import usable_cores
from cannery.errors import BuildError, ProjectError
from cannery.files import shown
from cannery.folders import create_folder
from cannery.workshop.caps import MEMORY_BYTES
from cannery.workshop.checking import check_module
from cannery.workshop.classroom import build_child as child
from cannery.workshop.course import Course
from cannery.workshop.lesson import Lesson
from cannery.workshop.results import Report
from cannery_emulator import _native, legible
from cannery_emulator.paths import code_cache_dir

SECONDS = 60
_KEPT = 16  # A class deploys the same starter, and a student checks what they have just deployed.
_PRINTED_BYTES = 4000


class Built(NamedTuple):
    module: bytes
    printed: str


class Builds:
    def __init__(self) -> None:
        cores = usable_cores()
        # One more than there are cores, so that a loop in one student's code stops no queue.
        self._builders, self._checkers = asyncio.Semaphore(cores + 1), asyncio.Semaphore(cores + 1)
        self._kept: OrderedDict[bytes, asyncio.Task[Built]] = OrderedDict()
        self._given: dict[tuple[str, str], bytes] = {}
        # Forked from a process that has done the imports, and holds nothing of the class's.
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload([child.__name__, "cannery.compiler.guest_build"])

    async def prepare(self, course: Course) -> None:
        """Fills the caches, which a confined child cannot, and builds the given canisters."""
        with TemporaryDirectory(prefix="cannery-build-") as scratch:
            (main := Path(scratch, "main.py")).touch()
            _native.compile_module(Compiler().compile(main), code_cache_dir())
        for lesson in course.lessons:
            for name in lesson.given_canisters:
                try:
                    built = await self.python(lesson, lesson.given_files[f"{name}.py"])
                except BuildError as error:
                    file = shown(lesson.folder / "given" / f"{name}.py")
                    raise ProjectError(f"{file} does not build, as main.py:\n{error}") from None
                self._given[lesson.name, name] = built.module

    def given(self, lesson: Lesson, name: str) -> bytes:
        return self._given[lesson.name, name]

    async def python(self, lesson: Lesson, code: bytes) -> Built:
        files = {**lesson.given_files, "main.py": code}
        return await self._build({f"{child.PROJECT}/{path}": it for path, it in files.items()})

    async def upload(self, module: bytes) -> Built:
        return await self._build({child.UPLOAD: module})

    async def check(self, lesson: Lesson, module: bytes) -> Report:
        async with self._checkers:
            return await asyncio.to_thread(check_module, lesson, module)

    def stop(self) -> None:
        for process in multiprocessing.active_children():
            process.kill()

    async def _build(self, files: Mapping[str, bytes]) -> Built:
        key = b"".join(sha256(it).digest() for path in files for it in (path.encode(), files[path]))
        if key not in self._kept:
            self._kept[key] = asyncio.create_task(self._in_turn(files))
        self._kept.move_to_end(key)
        building = self._kept[key]
        while len(self._kept) > _KEPT:
            self._kept.popitem(last=False)
        try:
            return await asyncio.shield(building)
        except Exception:
            self._kept.pop(key, None)  # it may only have met a busy machine
            raise

    async def _in_turn(self, files: Mapping[str, bytes]) -> Built:
        async with self._builders:
            return await asyncio.to_thread(self._run, files)

    def _run(self, files: Mapping[str, bytes]) -> Built:
        with TemporaryDirectory(prefix="cannery-build-") as name:
            create_folder(scratch := Path(name), files)
            process = self._context.Process(target=child.build, args=(scratch, SECONDS))
            process.start()
            process.join(SECONDS)
            if process.exitcode is None:
                process.kill()
                process.join()
                raise BuildError(f"The build was stopped after {SECONDS} seconds.")
            if (problem := scratch / child.PROBLEM).exists():
                raise BuildError(legible.text(problem.read_bytes(), _PRINTED_BYTES))
            if process.exitcode:
                raise BuildError(
                    f"The build ended with status {process.exitcode}. It may have wanted more "
                    f"than its {MEMORY_BYTES >> 30} GiB of memory."
                )
            with (scratch / child.OUTPUT).open("rb") as output:
                printed = legible.text(output.read(_PRINTED_BYTES), _PRINTED_BYTES)
            return Built((scratch / child.MODULE).read_bytes(), printed)
