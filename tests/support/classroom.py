"""A class that `cannery workshop start` serves, as its teacher and its students reach it."""

import json
import signal
from base64 import b64encode
from contextlib import contextmanager

import httpx

from cannery.workshop import load_course
from cannery.workshop.classroom.store import open_store

FIRST = "first-canister"


def solution(lesson=FIRST):
    return load_course().lesson(lesson).solution("python")


def accepted(response):
    assert response.status_code == 200, f"{response.status_code}: {response.text}"
    return response.json()


class Pupil:
    def __init__(self, room, token):
        self.room = room
        self.token = token

    def send(self, method, route, **options):
        headers = {"authorization": f"Bearer {self.token}"}
        return self.room.http.request(method, route, headers=headers, **options)

    def get(self, route=""):
        return accepted(self.send("GET", f"/api/v1/me{route}"))

    def try_post(self, route, /, **fields):
        return self.send("POST", f"/api/v1/me{route}", json=fields)

    def post(self, route, /, **fields):
        return accepted(self.try_post(route, **fields))

    @property
    def id(self):
        return self.get()["id"]

    def submit(self, verb, code, lesson=FIRST, **more):
        """`code` is Python, or a module that was built elsewhere."""
        if isinstance(code, bytes):
            code, more = (
                "// built",
                {"module": b64encode(code).decode(), "language": "rust", **more},
            )
        return self.post(f"/lessons/{lesson}/{verb}", code=code, **more)

    def deploy(self, code, lesson=FIRST, **more):
        done = self.submit("deploy", code, lesson, **more)
        assert done["problem"] is None, done["problem"]
        return done["canister"]

    def call(self, canister, method, arguments="()", **more):
        """The text of the reply or the reject."""
        fields = {"canister": canister, "method": method, "arguments": arguments, **more}
        return self.post("/calls", **fields)["answer"]["text"]


class Class:
    def __init__(self, cli, folder):
        self._cli = cli
        self.folder = folder

    def start(self, *options):
        self.process = self._cli.spawn("workshop", "start", self.folder, "--json", *options)
        printed = self.process.stdout.readline()
        assert printed, self.process.communicate()[1]
        invitation = json.loads(printed)
        self.link, self.url, self.code = (invitation[it] for it in ("link", "url", "code"))
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=300)
        with open_store(self.folder) as store:
            self._teacher = Pupil(self, store.settings.token)

    def stop(self, how=signal.SIGINT):
        """Returns what the server wrote to stderr."""
        self.http.close()
        self.process.send_signal(how)
        return self.process.communicate(timeout=120)[1]

    def try_join(self, name, code=None):
        return self.http.post("/api/v1/join", json={"code": code or self.code, "name": name})

    def join(self, name):
        return Pupil(self, accepted(self.try_join(name))["token"])

    def order(self, verb, /, **arguments):
        return accepted(self._teacher.send("POST", f"/_/control/{verb}", json=arguments))

    def row(self, pupil):
        """What the board says of one student."""
        wanted = pupil.id
        return next(it for it in self.order("board")["students"] if it["id"] == wanted)

    def board_link(self):
        return self._cli("workshop", "board", self.folder, "--no-open").stdout.strip()


@contextmanager
def teaching(cli, *options):
    room = Class(cli, cli.cwd / "class")
    room.start("--port", 0, *options)
    try:
        yield room
    finally:
        complaints = room.stop()
    assert "Traceback" not in complaints, complaints
    assert room.process.returncode == 0, complaints
