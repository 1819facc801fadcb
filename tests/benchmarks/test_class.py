"""Sixty students for five minutes. In the second half, one loops for ever and another floods."""

import asyncio
import json
import os
import random
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import quantiles

import uvloop

from support.classroom import solution, teaching
from support.load import Connection

STUDENTS = 60
SECONDS = 300 * float(os.environ.get("CANNERY_BENCH_SCALE", "1"))
LESSON = "queries-and-updates"
ARRIVAL_SECONDS = 30
TYPING_SECONDS = 20, 60
DEPLOYS_TO_A_CHECK = 3
FLOODING_CONNECTIONS = 200
TARGETS = {"deploy": "10 s", "update": "2 s", "query": "0.2 s", "check": None, "other": None}

LOOPS = """
from cannery.cdk import query, update

@update
def spin() -> None:
    while True: pass

@query
def stare() -> None:
    while True: pass
"""


class Run:
    def __init__(self, room):
        self.room = room
        self.began = time.monotonic()
        self.seconds = defaultdict(list)

    @property
    def share_done(self):
        return (time.monotonic() - self.began) / SECONDS

    async def send(self, pupil, route, fields=None):
        body = b"" if fields is None else json.dumps(fields).encode()
        head = (
            f"{'POST' if body else 'GET'} /api/v1/me{route} HTTP/1.1\r\nhost: 127.0.0.1\r\n"
            f"authorization: Bearer {pupil.token}\r\ncontent-type: application/json\r\n"
            f"content-length: {len(body)}\r\n\r\n"
        )
        connection = await Connection.open(self.room.url)
        try:
            return await connection.ask(head.encode() + body)
        finally:
            connection.close()

    async def ask(self, pupil, kind, route, /, **fields):
        """An honest student's request, which must succeed."""
        is_abused = self.share_done > 0.5
        answer = await self.send(pupil, route, fields or None)
        assert answer.status == 200, answer
        self.seconds[is_abused, kind].append(answer.seconds)
        return json.loads(answer.body)

    async def watch(self, pupil):
        while self.share_done < 1:
            await self.ask(pupil, "other", "")
            await asyncio.sleep(3)

    async def study(self, pupil, dice):
        """As the page does it. No two deploys have the same code, so none is remembered."""
        await asyncio.sleep(dice.uniform(0, ARRIVAL_SECONDS))
        watching, desk = asyncio.create_task(self.watch(pupil)), f"/lessons/{LESSON}"
        base, revision = solution(LESSON), (await self.ask(pupil, "other", desk))["revision"]
        typing = 0
        while self.share_done < 1:
            until = time.monotonic() + typing
            while True:
                code = f"{base}\nMARK = {dice.getrandbits(64)}\n"
                saved = await self.ask(
                    pupil, "other", f"{desk}/draft", code=code, revision=revision
                )
                revision = saved["revision"]
                if time.monotonic() > until or self.share_done > 1:
                    break
                await asyncio.sleep(dice.uniform(1, 4))
            if self.share_done > 1:
                break
            done = await self.ask(pupil, "deploy", f"{desk}/deploy", code=code)
            assert done["problem"] is None, done
            for votes in (1, 2):
                for kind, method in (("update", "vote"), ("query", "votes")):
                    await asyncio.sleep(dice.uniform(1, 3))
                    assert await self.call(pupil, kind, done["canister"], method) == votes
            if dice.randrange(DEPLOYS_TO_A_CHECK) == 0:
                checked = await self.ask(pupil, "check", f"{desk}/check", code=code)
                assert checked["report"]["passed"], checked
            typing = dice.uniform(*TYPING_SECONDS)
        await watching

    async def call(self, pupil, kind, canister, method):
        call = {"canister": canister, "method": method, "arguments": '("tea")'}
        sent = await self.ask(pupil, kind, "/calls", **call)
        await self.ask(pupil, "other", f"/calls/{sent['request_id']}")
        await self.ask(pupil, "other", f"/canisters/{canister}")
        return int(sent["answer"]["text"].strip("()"))

    async def abuse(self, pupil, route, **fields):
        await asyncio.sleep(SECONDS / 2)
        with suppress(TimeoutError):
            async with asyncio.timeout(SECONDS / 2):
                while True:
                    answer = await self.send(pupil, route, fields)
                    self.seconds["abuse", answer.status].append(answer.seconds)

    async def peak_memory(self):
        peak = 0
        while self.share_done < 1:
            peak = max(peak, await asyncio.to_thread(memory_of_tree, self.room.process.pid))
            await asyncio.sleep(2)
        return peak


def memory_of_tree(pid):
    """In bytes. A page that processes share counts once."""
    try:
        home = Path(f"/proc/{pid}")
        own = int((home / "smaps_rollup").read_text().partition("Pss:")[2].split()[0]) << 10
        children = [it for file in home.glob("task/*/children") for it in file.read_text().split()]
    except (OSError, IndexError):  # it has just ended
        return 0
    return own + sum(map(memory_of_tree, children))


def test_a_class_of_sixty(cli, figure):
    with teaching(cli) as room:
        pupils = [room.join(f"Student {number}") for number in range(STUDENTS)]
        looper, flooder = room.join("Looper"), room.join("Flooder")
        loops, flooded = looper.deploy(LOOPS), flooder.deploy(solution(LESSON), LESSON)
        vote = {"canister": flooded, "method": "vote", "arguments": '("tea")'}
        run = Run(room)

        async def everyone():
            return await asyncio.gather(
                run.peak_memory(),
                *(run.study(it, random.Random(seed)) for seed, it in enumerate(pupils)),
                run.abuse(looper, "/calls", canister=loops, method="spin"),
                run.abuse(looper, "/calls", canister=loops, method="stare"),
                run.abuse(looper, f"/lessons/{LESSON}/deploy", code="while True: pass"),
                *(run.abuse(flooder, "/calls", **vote) for _ in range(FLOODING_CONNECTIONS)),
            )

        peak, *_ = uvloop.run(everyone())

    figure("Peak memory of the server and all its processes", peak / 2**30, "GiB", "4 GiB")
    files = {it.stat().st_ino: it.stat().st_size for it in room.folder.rglob("*")}
    figure("The class's folder", sum(files.values()) / 2**30, "GiB")
    for is_abused, half in enumerate(["In peace", "Under abuse"]):
        for kind, target in TARGETS.items():
            times = run.seconds[is_abused, kind]
            figure(
                f"{half}, p95 of {len(times)} of {kind}", quantiles(times, n=20)[-1], "s", target
            )
    figure("The abusers' requests that were served", len(run.seconds["abuse", 200]), "")
    figure("Those that were refused", len(run.seconds["abuse", 429]), "")
