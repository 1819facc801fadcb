"""Scripts for the puppet, a canister that does what it is told (tests/canisters/rust/puppet).

    a.run(call(b, see("Caller"), REPLY, then=[REPLY])) == [[a.id]]

A script is its steps. Some steps make a note, and so does the answer to a call. `REPLY` replies
with the notes made since the method began, and `journal()` has them all.
"""

from typing import NamedTuple

import cbor2

from cannery import Principal, candid

MANAGEMENT = Principal("aaaaa-aa")
REPLY = {"Reply": None}
RELEASE = {"Release": None}
ACCEPT_MESSAGE = {"AcceptMessage": None}
SAVE = {"Save": None}
RESTORE = {"Restore": None}


class Rejected(NamedTuple):
    code: int
    message: str


class NotSent(NamedTuple):
    code: int


class Puppet:
    """`run`, `read` and `compose` are its update, query and composite query, and add no reply."""

    def __init__(self, handle):
        self.handle = handle
        self.id = handle.id

    def __principal__(self):
        return self.id

    def run(self, *script):
        return notes(self.handle.run(list(script)))

    def read(self, *script):
        return notes(self.handle.read(list(script)))

    def compose(self, *script):
        return notes(self.handle.compose(list(script)))

    def submit(self, *script):
        return self.handle.run.submit(list(script))

    def encode(self, *script):
        """A script as the bytes of an argument."""
        return self.handle.run._signature.encode((list(script),))

    def journal(self):
        return notes(self.handle.journal())

    def certificate(self):
        [encoded] = self.read(see("Certificate"), REPLY)
        return cbor2.loads(encoded)

    def certified_data(self):
        return leaves(self.certificate()["tree"])[b"canister", bytes(self.id), b"certified_data"]


def leaves(tree, path=()):
    """What a hash tree reveals, by path."""
    match tree:
        case [1, left, right]:
            return leaves(left, path) | leaves(right, path)
        case [2, label, subtree]:
            return leaves(subtree, (*path, label))
        case [3, value]:
            return {path: value}
    return {}


def notes(encoded):
    """Notes as plain values."""
    convert = {"List": notes, "Rejected": Rejected._make, "NotSent": NotSent}
    entries = (entry for note in encoded for entry in note.items())
    return [convert[kind](value) if kind in convert else value for kind, value in entries]


def call(callee, *script, method="run", arg=None, cycles=0, timeout=None, then=(), cleanup=None):
    """`arg` is bytes, or a number of zeros, in place of a script. `then=None` makes it one-way."""
    argument = {"Script": list(script)}
    if arg is not None:
        argument = {"Bytes" if isinstance(arg, bytes) else "Zeros": arg}
    request = {"callee": callee.__principal__(), "method": method, "arg": argument}
    callbacks = {"then": None if then is None else list(then), "cleanup": cleanup}
    return {"Call": {**request, "cycles": cycles, "timeout": timeout, **callbacks}}


def manage(method, *arguments, **options):
    """A call to the management canister."""
    arg = candid.management().method(method).encode(arguments)
    return call(MANAGEMENT, method=method, arg=arg, **options)


def see(fact, *arguments):
    return {"See": {fact: arguments[0] if len(arguments) == 1 else arguments or None}}


def hold(*then):
    return {"Hold": list(then)}


def on(hook, *script):
    return {"On": (hook, list(script))}


def repeat(times, *script):
    return {"Repeat": (times, list(script))}


def _step(name):
    return lambda value: {name: value}


accept = _step("Accept")
burn_cycles = _step("BurnCycles")
certify = _step("Certify")
grow_heap = _step("GrowHeap")
grow_stable = _step("GrowStable")
note = _step("Note")
reject = _step("Reject")
reply_bytes = _step("ReplyBytes")
say = _step("Print")
scribble = _step("Scribble")
set_timer = _step("SetTimer")
trap = _step("Trap")
work = _step("Work")
