"""What a failed test is told of its network."""

from collections.abc import Iterator
from textwrap import indent

from cannery.errors import CanneryError
from cannery.network.call import Call
from cannery.network.client import MANAGEMENT
from cannery.testing.sandbox import Sandbox, Sent
from cannery.testing.wording import candid_text, who, with_names
from cannery_emulator._native import Signature
from cannery_emulator.legible import without_advice
from cannery_emulator.values import Principal

_RECORDS_SHOWN = 10
_WIDEST_VALUE = 400
_LARGEST_MESSAGE = 20_000


def describe_network(net: Sandbox) -> str:
    """Its last calls, and the end of each canister's log."""
    sections = {"Last calls": [line for it in net._sent for line in _call(net, it)]}
    called = (it.canister for it in net._sent)
    for canister in dict.fromkeys([*net._installed, *called]):
        records = net.logs(canister) if net._exists(canister) else []
        title = f"Log of {_name(net, canister)}"
        if title in sections:
            title += f" ({canister})"
        sections[title] = [f"{it.index}: {it.text}" for it in records[-_RECORDS_SHOWN:]]
    return "\n".join(
        f"{title}:\n" + indent("\n".join(lines), "  ") for title, lines in sections.items() if lines
    )


def _call(net: Sandbox, sent: Sent) -> Iterator[str]:
    signature = _signature(net, sent)
    callee = f"{_name(net, sent.canister)}.{sent.method}{_value(net, sent.arg, signature)}"
    yield f"{_name(net, sent.caller)}: {callee} -> {_outcome(net, sent, signature)}"
    if root := Call(sent.exchange, net._wait, bytes, net).trace:
        for depth, call in root._with_depths():
            margin = "  " * depth
            if depth:
                ending = "unanswered" if call.reply is None else "replied"
                ending = f"rejected {call.reject.error_code}" if call.reject else ending
                yield f"{margin}{_name(net, call.canister)}.{call.method} -> {ending}"
            yield from (f"{margin}  printed {_clipped(text)}" for text in call.prints[-3:])


def _outcome(net: Sandbox, sent: Sent, signature: Signature | None) -> str:
    try:
        answer = sent.exchange.answer()
    except CanneryError:
        answer = None
    if answer is None:
        return "unanswered"
    if isinstance(answer, bytes):
        return _value(net, answer, signature)
    _, error_code, message = answer
    return f"rejected {error_code}: " + without_advice(message).replace("\n", "\n    ")


def _signature(net: Sandbox, sent: Sent) -> Signature | None:
    try:
        interface = net._interface(sent.canister)
    except CanneryError:  # the module's Candid does not parse
        return None
    return interface.methods.get(sent.method) if interface else None


def _value(net: Sandbox, message: bytes, signature: Signature | None) -> str:
    if len(message) > _LARGEST_MESSAGE:
        return f"({len(message):,} bytes)"
    return _clipped(with_names(candid_text(message, signature), lambda it: _name(net, it)))


def _clipped(text: str) -> str:
    return text if len(text) <= _WIDEST_VALUE else f"{text[:_WIDEST_VALUE]}..."


def _name(net: Sandbox, principal: Principal) -> str:
    return "management" if principal == MANAGEMENT else net._name_of(principal) or who(principal)
