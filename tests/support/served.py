"""A served network, as its owner has it: with the token, and with names for its canisters."""

import json
from contextlib import contextmanager
from urllib.parse import urlencode

import httpx

from cannery import Identity, connect
from cannery_emulator import control
from support.envelopes import Key


class Served:
    def __init__(self, folder, http):
        self.folder = folder
        self.http = http
        self.url = control.find(folder).url
        key = Key().pem()
        self.owner = Identity.from_pem(key)
        self.net = connect(self.url, identity=self.owner, state_dir=folder)
        self.order("dashboard.lend", name="owner", pem=key.decode())
        self._names = {}

    def order(self, verb, **arguments):
        return control.order(self.folder, verb, **arguments)

    def subnets(self):
        return control.status(self.folder)["subnets"]

    def is_paused(self):
        return control.status(self.folder)["is_paused"]

    def name(self, canister, name):
        """Any text will do, as the names in an imported checkpoint are a stranger's."""
        self._names[name] = {"id": str(canister.id)}
        local = {"network": self.net._root_subnet, "canisters": self._names}
        ids = {"version": 1, "environments": {"local": local}}
        (self.folder.parent / "ids.json").write_text(json.dumps(ids))
        return canister

    def link(self):
        """What `cannery dashboard` prints."""
        ticket = self.order("dashboard.invite")
        return f"{self.url}/_/dashboard#ticket={ticket}&identity=owner"

    def address(self, view="", **parameters):
        return f"{self.url}/_/dashboard#/{view}?{urlencode(parameters)}"

    def ask(self, question, **parameters):
        response = self.http.get(f"/_/dashboard/api/{question}", params=parameters)
        assert response.status_code == 200, response.text
        return response.json()

    def last_call(self, canister):
        """The whole trace of the newest call that reached it."""
        [line] = self.http.get("/_/calls", params={"limit": 1, "canister": canister.id}).json()
        return self.http.get(f"/_/calls/{line['id']}").json()


@contextmanager
def serving(parent, plan=None):
    folder = parent / "network"
    url = control.start(folder, 0, plan).url
    try:
        with httpx.Client(base_url=url, trust_env=False, timeout=120) as http:
            yield Served(folder, http)
    finally:
        control.stop(folder)
