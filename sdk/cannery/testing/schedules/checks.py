"""What is wrong with any canister, and so needs no invariant."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import permutations

from cannery.errors import CandidError, UsageError
from cannery.network.call import Answer
from cannery.network.local import Network
from cannery.network.reject import Reject
from cannery.testing.schedules.story import Counterexample, Words, tell
from cannery.testing.schedules.walk import Bounds, Judge, Sent, Stage, Visit, beginnings
from cannery_emulator.values import Principal

_ERROR_CASES = {"Err", "err", "Error", "error"}
_NUMBER = re.compile(r"\d[\d_,]*")
_CONTROL_SCHEDULES = 100
# Longer than a lock with an expiry is likely to be held.
_A_LONG_TIME = 24 * 60 * 60
_MAX_SERIAL_CALLS = 6
_ROUNDS_FOR_AN_ANSWER = 500


class _Refusals:
    """A call is refused by a reject, or by a reply that is the `Err` of a result."""

    def __init__(self, net: Network) -> None:
        self._net = net
        self._known: dict[tuple[Principal, str, Answer], str | None] = {}

    def __call__(self, sent: Sent, answer: Answer | None) -> str | None:
        if answer is None:
            return "no answer"
        if (key := (sent.canister, sent.method, answer)) not in self._known:
            self._known[key] = self._read(sent, answer)
        return self._known[key]

    def _read(self, sent: Sent, answer: Answer) -> str | None:
        if not isinstance(answer, bytes):
            return answer[2].partition("\n")[0]
        interface = self._net._interface(sent.canister)
        if signature := interface and interface.methods.get(sent.method):
            with suppress(CandidError):
                value = signature.decode(answer)
                if isinstance(value, dict) and len(value) == 1 and value.keys() & _ERROR_CASES:
                    return signature.format(answer)
        return None


def unanswered(stage: Stage) -> Judge:
    def judge(visit: Visit) -> str | None:
        if visit.is_quiet and None in (outcome := stage.search.outcome()):
            return f"{Words(stage.net).call(stage.sent[outcome.index(None)])} is never answered"
        return None

    return judge


class StuckLock:
    """A call that worked is refused for ever after a fault, in a way that it never is without."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._refusal = _Refusals(stage.net)
        self._worked: set[Sent] = set()
        self._ordinary: set[tuple[Sent, str]] = set()
        self._places = {sent: place for place, sent in enumerate(stage.sent)}
        for _ in stage.walk(Bounds([], 0, stage.max_steps, _CONTROL_SCHEDULES)):
            outcome = zip(stage.sent, stage.search.outcome(), strict=True)
            self._worked.update(sent for sent, answer in outcome if not self._refusal(sent, answer))
            for sent, place in self._places.items():
                self._ordinary.add((sent, _gist(self._retry(place))))

    def __call__(self, visit: Visit) -> str | None:
        if not (visit.is_quiet and visit.faults):
            return None
        struck = {self._stage.sent[place] for place in self._stage.search.struck()}
        for sent, place in self._places.items():
            refusal = sent in self._worked and self._retry(place)
            if refusal and (sent, _gist(refusal)) not in self._ordinary:
                is_mended = sent not in struck and self._is_mended(sent, refusal)
                if not is_mended and self._lasts(sent, refusal):
                    call = Words(self._stage.net).call(sent)
                    return f"A lock is stuck: {call} is refused for ever, with {refusal},"
                self._ordinary.add((sent, _gist(refusal)))
        return None

    def _retry(self, place: int) -> str | None:
        (answer,) = self._stage.search.in_turn([place], False)
        return self._refusal(self._stage.sent[place], answer)

    def _is_mended(self, sent: Sent, refusal: str) -> bool:
        """It may only need what a call that failed was to do, so all are made again, in rounds."""
        places = list(self._places.values()) * (len(self._places) + 1)
        answers = zip(places, self._stage.search.in_turn(places, False), strict=True)
        own = (answer for place, answer in answers if place == self._places[sent])
        return any(_gist(self._refusal(sent, it)) != _gist(refusal) for it in own)

    def _lasts(self, sent: Sent, refusal: str) -> bool:
        later = self._stage.net.fork()
        later.advance(_A_LONG_TIME)
        return _gist(self._refusal(sent, _ask(later, sent))) == _gist(refusal)


def _gist(refusal: str | None) -> str:
    """Two refusals that differ only in their figures are one."""
    return _NUMBER.sub("#", refusal or "")


def _ask(net: Network, sent: Sent, *, cycles: int | None = None) -> Answer | None:
    handle = net.canister(sent.canister, caller=sent.caller, cycles=cycles)
    call = net.submit(handle, sent.method, sent.arg)
    for _ in range(_ROUNDS_FOR_AN_ANSWER):
        if call.done:
            break
        net.tick()
    try:
        return call.result() if call.done else None
    except Reject as reject:
        return reject.code, reject.error_code, reject.message


class Serializability:
    """The calls that were not refused got what they would have got one after another."""

    def __init__(self, stage: Stage) -> None:
        if (count := len(stage.sent)) > _MAX_SERIAL_CALLS:
            raise UsageError(f"`serializable` takes up to {_MAX_SERIAL_CALLS} calls, not {count}.")
        self._stage = stage
        self._refusal = _Refusals(stage.net)
        self._serial: set[frozenset[object]] = set()
        for order in permutations(range(count)):
            # A refused call may have been left out or have run, so any start of an order will do.
            answers = list(zip(order, stage.search.in_turn(list(order), True), strict=True))
            self._serial.update(self._results(answers[:length]) for length in range(count + 1))

    def _results(self, answers: list[tuple[int, Answer | None]]) -> frozenset[object]:
        results = ((self._stage.sent[place], answer) for place, answer in answers)
        return frozenset(Counter(it for it in results if not self._refusal(*it)).items())

    def __call__(self, visit: Visit) -> str | None:
        if not visit.is_quiet or visit.faults:
            return None
        if self._results(list(enumerate(self._stage.search.outcome()))) in self._serial:
            return None
        return "No serial order of these calls gives the results that they have"


def ending(stage: Stage, bounds: Bounds) -> None:
    """A schedule that is cut short may only have starved a canister, so it is given a fair chance.

    That is done for one of those that have the same faults and answers.
    """
    tried = set()
    for visit in stage.walk(replace(bounds, every_step=True)):
        if visit.steps >= bounds.max_steps and not visit.is_quiet:
            kind = visit.faults, *stage.search.struck(), *stage.search.outcome()
            if kind not in tried:
                tried.add(kind)
                ends(stage, stage.search.token())


def ends(stage: Stage, token: str) -> None:
    if not stage.settles(token):
        start = next(it for it in beginnings(token) if not stage.settles(it))
        raise tell(stage, start, "The canisters never settle, and go on calling,")


def stopping(stage: Stage) -> None:
    if found := stage.search.find_unstoppable():
        name = Words(stage.net).name(Principal.from_bytes(found[0]))
        reason = (
            f"{name} cannot be stopped, and so not safely upgraded: asked to, it goes on calling"
        )
        raise tell(stage, found[1], reason)


def inspection(stage: Stage) -> None:
    """`inspect_message` runs for users alone, so a canister can make any call that it bars."""
    for sent in dict.fromkeys(stage.sent):
        net, by_stranger = stage.before.fork(), sent._replace(caller=Principal.named("a stranger"))
        handle = net.canister(sent.canister, caller=by_stranger.caller)
        is_barred = bytes(sent.canister) and net.submit(handle, sent.method, sent.arg).done
        if is_barred and not _Refusals(net)(sent, _ask(net, by_stranger, cycles=0)):
            call = Words(net).call(sent)
            raise Counterexample(
                f"Only inspect_message guards {call}. It turns a stranger away, but the same "
                "stranger gets through by way of any canister, whose calls are not inspected."
            )
