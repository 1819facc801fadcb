"""All that is kept of a class."""

import secrets
import time
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, Field

from cannery.identity import Identity, new_pem
from cannery.workshop.lesson import Language

# No two of these are mistaken for each other at the back of a room.
_CODE_LETTERS = "ACDEFHJKMNPRTUVWXY3479"
_CODE_LENGTH = 8


def new_token() -> str:
    return secrets.token_hex(16)


def _new_code() -> str:
    return "".join(secrets.choice(_CODE_LETTERS) for _ in range(_CODE_LENGTH))


class _Keyed(BaseModel):
    token: str = Field(default_factory=new_token)
    """What its holder's requests show. The key never leaves the server."""
    pem: str = Field(default_factory=lambda: new_pem().decode())

    @cached_property
    def identity(self) -> Identity:
        return Identity.from_pem(self.pem)


class Settings(_Keyed):
    """The token and the key are the teacher's."""

    code: str = Field(default_factory=_new_code)
    course: str | None = None
    """Its folder, unless it is Cannery's own."""
    has_roster: bool = False
    port: int = 8100
    local_url: str | None = None
    seats: int = 100
    cycles: int = 50 * 10**12
    canisters: int = 4
    memory_mib: int = 128
    rate: int = 10
    timing: Literal["instant", "mainnet"] = "instant"
    outcall_hosts: list[str] = []


class Trouble(BaseModel):
    """What has gone wrong, and not been put right since."""

    stage: Literal["deploy", "check"]
    text: str
    since: float
    times: int


class Work(BaseModel):
    """One student's, on one lesson."""

    draft: str | None = None
    """What is in the page's editor, unless that is the starter."""
    revision: int = 0
    sent: tuple[Language, str] | None = None
    """What came from a terminal, if that is newer than the draft."""
    hints: int = 0
    attempts: int = 0
    report: dict[str, Any] | None = None
    passed_at: float | None = None
    trouble: Trouble | None = None

    def note_trouble(self, stage: Literal["deploy", "check"], text: str) -> None:
        last = self.trouble
        since, times = (last.since, last.times + 1) if last else (time.time(), 1)
        self.trouble = Trouble(stage=stage, text=text, since=since, times=times)


class Hosted(BaseModel):
    """A student's canister. One with no lesson is empty, and waits to be used again."""

    id: str
    subnet: int
    lesson: str | None = None
    name: str = ""
    deployed_at: float = 0


class Student(_Keyed):
    id: str = Field(default_factory=lambda: secrets.token_hex(6))
    name: str
    cycles: int
    """What is left of the allowance."""
    joined_at: float | None = None
    """`None` for a name on the roster that nobody has taken."""
    lesson: str | None = None
    work: dict[str, Work] = {}
    canisters: list[Hosted] = []

    def work_on(self, lesson: str) -> Work:
        return self.work.setdefault(lesson, Work())

    def deployed(self) -> list[Hosted]:
        return [it for it in self.canisters if it.lesson]
