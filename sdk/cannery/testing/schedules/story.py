"""A failing schedule in words: who ran, with what, where it waited, and what was injected."""

import json
import re
from collections import Counter
from contextlib import suppress
from typing import Any

from cannery.errors import CandidError
from cannery.network.local import Network
from cannery.testing.schedules.walk import Sent, Stage
from cannery.testing.wording import clipped, who, with_names
from cannery_emulator import _native
from cannery_emulator.legible import one_line, printable
from cannery_emulator.values import Principal, RejectCode

_MAX_REPEATED = 60
_PYTHON_FRAMES = re.compile(r"Traceback \(most recent call last\):\n(?: .*\n)*")


class Counterexample(AssertionError):
    """`explore(..., replay=token)` runs this one schedule again."""

    __module__ = "cannery.testing"

    def __init__(self, story: str, token: str | None = None) -> None:
        super().__init__(story)
        self.token = token


class Words:
    def __init__(self, net: Network) -> None:
        self._net = net
        self._uses = Counter(name for _, name in net._names.items())

    def name(self, principal: Principal) -> str:
        name = self._net._names.get(principal)
        return name if name and self._uses[name] == 1 else who(principal)

    def call(self, sent: Sent) -> str:
        return f"{self.name(sent.canister)}.{sent.method}{self._value(sent, sent.arg, 'arguments')}"

    def call_again(self, sent: Sent) -> str:
        """For one that has been told already, so long arguments are left out."""
        whole = self.call(sent)
        return whole if len(whole) <= _MAX_REPEATED else f"{whole.partition('(')[0]}(...)"

    def answer(self, sent: Sent, event: dict[str, Any]) -> str:
        if "reply" in event:
            return self._value(sent, bytes.fromhex(event["reply"]), "reply")
        code, _, message = event["reject"]
        cause = _PYTHON_FRAMES.sub("", message).partition("\n")[0]
        return f"{RejectCode(code).name} ({_brief(cause)})"

    def _value(self, sent: Sent, data: bytes, part: str) -> str:
        interface = self._net._interface(sent.canister)
        with suppress(CandidError):
            if signature := interface and interface.methods.get(sent.method):
                text = (signature.format if part == "reply" else signature.format_arguments)(data)
            else:
                text = _native.format_untyped(data)
            return _brief(with_names(one_line(text), self.name))
        return _brief(f"(0x{data.hex()})")


def _brief(text: str) -> str:
    return clipped(" ".join(text.split()))


def tell(stage: Stage, token: str, reason: str, length: int | None = None) -> Counterexample:
    steps = json.loads(stage.search.story(token))[:length]
    teller = _Teller(Words(stage.net))
    lines = [f"{reason} after this schedule:", ""]
    for number, step in enumerate(steps, 1):
        first, *rest = teller.step(step)
        lines += [f"{number:3}. {first}", *(f"       {line}" for line in rest)]
    lines += ["", f'Run it again with explore(..., replay="{token}").']
    return Counterexample(printable("\n".join(lines)), token)


class _Teller:
    def __init__(self, words: Words) -> None:
        self._words = words
        self._calls: dict[str, Sent] = {}
        self._tags: dict[str, str] = {}
        self._parents: dict[str, str | None] = {}

    def step(self, step: dict[str, Any]) -> list[str]:
        for event in step["events"]:
            if event["event"] == "called":
                self._learn(event)
        details = (self._detail(step, event) for event in step["events"])
        return [self._headline(step), *filter(None, details)]

    def _learn(self, event: dict[str, Any]) -> None:
        """Each call is tagged with the number of the user's call that it goes back to."""
        call, parent = event["call"], event["parent"]
        caller, canister = Principal(event["caller"]), Principal(event["canister"])
        self._calls[call] = Sent(caller, canister, event["method"], bytes.fromhex(event["arg"]))
        self._parents[call] = parent
        roots = sum(it is None for it in self._parents.values())
        self._tags[call] = self._tags.get(parent) or f"[{roots}]"

    def _headline(self, step: dict[str, Any]) -> str:
        actor, injected = self._words.name(Principal(step["canister"])), step["injected"]
        if step["kind"] == "timer":
            return f"{actor}'s timer goes off"
        sent, tag = self._calls[step["call"]], self._tags[step["call"]]
        call, caller = self._words.call_again(sent), self._words.name(sent.caller)
        trap = ", and traps (injected)" if injected == "trap" else ""
        answer = next((it for it in step["events"] if it["event"] == "answered"), None)
        match step["kind"], injected:
            case "ingress", _:
                return f"{tag} {caller} calls {self._words.call(sent)}"
            case "request", "reject":
                return f"{tag} {call} is turned back on its way (injected)"
            case "request", "timeout":
                return f"{tag} {call} is dropped, and never runs (injected)"
            case "request", _:
                return f"{tag} {call} runs{trap}"
            case "timeout", _:
                return f"{tag} {actor} stops waiting for {call}, and hears SYS_UNKNOWN (injected)"
        heard = self._words.answer(sent, answer) if answer else "nothing"
        return f"{tag} {actor} resumes with {heard} from {call}{trap}"

    def _detail(self, step: dict[str, Any], event: dict[str, Any]) -> str | None:
        sent = self._calls.get(event["call"])
        match event["event"]:
            case "called" if sent and event["parent"]:
                return f"it calls {self._words.call(sent)}, and waits"
            case "printed":
                return f"it prints {_brief(event['text'])!r}"
            case "ran" if event["kind"].startswith("cleanup"):
                return "its cleanup runs"
            case "ran" if event["failed"] and not step["injected"]:
                return "it traps"
            case "answered" if sent and event["call"].startswith("aaaaa-aa/"):
                return f"{self._words.name(sent.caller)} gets {self._words.answer(sent, event)}"
        return None
