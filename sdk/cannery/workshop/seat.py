"""A place in a class, for a student who works in a terminal: a folder of projects, and a token."""

import gzip
import json
import uuid
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import parse_qs, urlsplit

from pydantic import AfterValidator, Base64Bytes, BaseModel, Field, ValidationError

from cannery.errors import BuildError, CanneryError, UsageError, suggest
from cannery.files import read_text
from cannery.folders import check_vacant, create_folder
from cannery.project.document import read_json
from cannery.project.fields import Section
from cannery.workshop.classroom.client import MOST_UPLOAD_MIB, ClassClient
from cannery.workshop.layout import CODE, build_in, project_files
from cannery.workshop.lesson import Language, Lesson
from cannery.workshop.results import CheckResult, Report
from cannery.workshop.stored import VERSION, Versioned, validate

RECORD = "seat.json"


def _check_path(path: str) -> str:
    """They become files here, and the names of some become parts of commands."""
    for part in path.split("/"):
        if not part or part[0] == "." or not all(it.isalnum() or it in "_-. " for it in part):
            raise ValueError(f"{path!r} is no name for a file")
    return path


_Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class _Handed(BaseModel):
    number: Annotated[int, Field(ge=0, le=9999)]
    name: _Word
    title: str
    canister: _Word
    language: Language
    text: str
    code: str
    given: dict[Annotated[str, AfterValidator(_check_path)], Base64Bytes]


class _Handout(BaseModel):
    name: str
    cargo: dict[Annotated[str, Field(pattern=r"^Cargo\.(toml|lock)$")], str]
    lessons: Annotated[list[_Handed], Field(min_length=1)]


class _Place(Section):
    lesson: _Word
    canister: _Word
    language: Language


class _Record(Versioned):
    url: str
    token: str
    folders: dict[str, _Place]


def join(link: str, name: str | None, language: Language, folder: Path) -> tuple[str, Path]:
    """Returns the student's name, and the folder of the first lesson."""
    url, code, token = read_link(link)
    check_vacant(folder)  # before a name is taken
    if token is None:
        if name is None:
            raise UsageError("Say who you are, with --name.")
        token = ClassClient(url).post("/api/v1/join", code=code, name=name)["token"]
    try:
        found = ClassClient(url, token).get(f"/api/v1/me/handout?language={language}")
        handout = _Handout.model_validate(found)
    except ValidationError as error:
        raise CanneryError(f"{url} sent a course that is malformed: {error}") from None
    files: dict[str, bytes] = {}
    places = {}
    for it in handout.lessons:
        place = f"{it.number:02}-{it.name}"
        places[place] = _Place(lesson=it.name, canister=it.canister, language=it.language)
        heading = Path(place), it.number, it.name, it.title, it.canister
        lesson = Lesson(*heading, 0, it.text, (), {it.language: it.code}, {}, it.given)
        own = project_files(handout.cargo, lesson, it.language, it.code, tag=uuid.uuid4().hex[:8])
        files |= {f"{place}/{path}": content for path, content in own.items()}
    record = _Record(version=VERSION, url=url, token=token, folders=places)
    files[RECORD] = f"{json.dumps(record.model_dump(), indent=2)}\n".encode()
    create_folder(folder, files | {".gitignore": f"{RECORD}\n".encode()})
    (folder / RECORD).chmod(0o600)
    return handout.name, folder / next(iter(places))


def read_link(link: str) -> tuple[str, str | None, str | None]:
    """The server, and the class's code or else a student's own token."""
    url, _, fragment = link.strip().partition("#")
    given = {key: values[0] for key, values in parse_qs(fragment).items()}
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or not given.keys() & {"join", "me"} or not given.get("me", "0").isalnum():
        raise UsageError(
            "That is not a class's link. Give all of it, in quotes: 'http://HOST:PORT/#join=CODE'."
        )
    return url.rstrip("/"), given.get("join"), given.get("me")


@dataclass(frozen=True)
class Seat:
    """One lesson's folder."""

    folder: Path
    lesson: str
    canister: str
    language: Language
    client: ClassClient

    def take_hint(self) -> tuple[list[str], int]:
        """All that have been taken, and how many are left."""
        got = self.client.post(f"/api/v1/me/lessons/{self.lesson}/hint?language={self.language}")
        return [it["markdown"] for it in got["hints"]], got["hints_left"]

    def deploy(self, *, reinstall: bool) -> dict[str, Any]:
        return self._submit("deploy", reinstall=reinstall)

    def check(self) -> Report:
        checks = self._submit("check")["report"]["checks"]
        fields = "name", "title", "outcome", "explanation"
        return Report(self.lesson, tuple(CheckResult(*map(it.get, fields)) for it in checks))

    def resolve(self, canister: str) -> str:
        """By its name in this lesson, by `OWNER/NAME`, or by its id."""
        own = self.client.get("/api/v1/me")["canisters"]
        known = {it["name"]: it["id"] for it in own if it["lesson"] == self.lesson}
        if canister not in known:
            everyones = self.client.get("/api/v1/me/canisters")
            known |= {f"{it['owner']}/{it['name']}": it["id"] for it in everyones}
        if canister in known or canister in known.values():
            return str(known.get(canister, canister))
        advice = "Deploy it first." if canister == self.canister else suggest(canister, known)
        raise UsageError(f"The class has no canister {canister!r}. {advice}")

    def _submit(self, verb: str, **more: object) -> dict[str, Any]:
        """The server builds Python. It never runs cargo, so Rust is built here."""
        if self.language == "rust":
            module = build_in(self.folder, self.canister)
            module = module if module.startswith(b"\x1f\x8b") else gzip.compress(module, 1)
            if len(module) > MOST_UPLOAD_MIB << 20:
                raise BuildError(
                    f"In a class, a module has at most {MOST_UPLOAD_MIB} MiB, gzipped."
                )
            more["module"] = b64encode(module).decode()
        code = read_text(self.folder / CODE[self.language])
        route = f"/api/v1/me/lessons/{self.lesson}/{verb}"
        done: dict[str, Any] = self.client.post(route, code=code, language=self.language, **more)
        if done["problem"]:
            raise BuildError(done["problem"])
        return done


def find_seat(start: Path) -> Seat | None:
    """That of the lesson that `start` is in, if it is in a class's folder."""
    home = next((it for it in (start, *start.parents) if (it / RECORD).is_file()), None)
    if home is None:
        return None
    record = validate(*read_json(home / RECORD), _Record)
    name = next(iter(start.relative_to(home).parts), "")
    if not (place := record.folders.get(name)):
        raise UsageError(f"Go into a lesson's folder first: {', '.join(record.folders)}.")
    client = ClassClient(record.url, record.token)
    return Seat(home / name, place.lesson, place.canister, place.language, client)
