"""Makes a profile of the executions in traces."""

from collections import defaultdict
from collections.abc import Iterable

from cannery.network.glossary import Glossary
from cannery.profiles.names import SYSTEM, UNSEEN
from cannery.profiles.profile import Frame, Profile
from cannery_emulator.traces import Document
from cannery_emulator.values import Principal

_METHODS = "update", "replicated query", "non replicated query", "composite query"
_TASKS = "heartbeat", "global timer", "on low Wasm memory"


def lacks_profiles(trace: Document) -> bool:
    """Whether canisters ran for it, and none while profiling was on."""
    executions = [it for call in trace["calls"] for it in call["executions"] if it["instructions"]]
    return bool(executions) and all(it["profile"] is None for it in executions)


def gather(traces: Iterable[Document], glossary: Glossary) -> Profile:
    """The outermost frames are messages."""
    canisters: defaultdict[str, Frame] = defaultdict(lambda: Frame(""))
    root = Frame("all")
    for trace in traces:
        for call in trace["calls"]:
            for execution in call["executions"]:
                message = canisters[execution["canister"]]._child(_suffix(call, execution))
                _add(message, execution)
            worked = call["instructions"] - sum(it["instructions"] for it in call["executions"])
            root._child(f"{SYSTEM} {call['method'] or ''}".rstrip()).own += worked
        # Of a tree that grew too large, only the total is whole.
        kept = sum(it["instructions"] for it in trace["calls"])
        root._child(UNSEEN).own += trace["instructions"] - kept
    names = glossary.names(map(Principal, canisters))
    for canister, messages in canisters.items():
        for message in messages.children.values():
            message.name = names[Principal(canister)] + message.name
            root.children[message.name] = message
    return Profile(root)


def _suffix(call: Document, execution: Document) -> str:
    """What follows the canister's name in that of a message."""
    kind, method = execution["kind"], call["method"]
    if not method or kind in _TASKS or call["canister"] != execution["canister"]:
        return f" ({kind})"
    return f".{method}" if kind in _METHODS else f".{method} ({kind})"


def _add(message: Frame, execution: Document) -> None:
    if execution["profile"] is None:
        message._child(UNSEEN).own += execution["instructions"]
        return
    frames: list[Frame] = []
    for parent, name, own in execution["profile"]:
        frames.append((message if parent < 0 else frames[parent])._child(name))
        frames[-1].own += own
