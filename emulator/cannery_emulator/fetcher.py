"""The supervisor's threads that make a served network's outcalls."""

from threading import BoundedSemaphore, Thread

from cannery_emulator import _native, outcalls
from cannery_emulator.plan import Plan

_AT_ONCE = 64


def start(sequencer: _native.Sequencer, plan: Plan) -> None:
    """Each request is made as often as the plan says, where mainnet would make it on every node.

    The threads are daemons: what has not reached a block is asked for again at the next start.
    """
    Thread(target=_serve, args=(sequencer, plan), name="outcalls", daemon=True).start()


def _serve(sequencer: _native.Sequencer, plan: Plan) -> None:
    room = BoundedSemaphore(_AT_ONCE)

    def work(subnet: int, request: outcalls.Request) -> None:
        try:
            got = _fetch(request, min(plan.outcall_requests, request.nodes), plan.outcall_hosts)
            sequencer.deliver(subnet, request.id, request.nodes, got)
        finally:
            room.release()

    while found := sequencer.next_outcall():
        room.acquire()
        Thread(target=work, args=(found[0], outcalls.Request(*found[1])), daemon=True).start()


def _fetch(
    request: outcalls.Request, times: int, hosts: tuple[str, ...] | None
) -> list[outcalls.Fetch]:
    """All at once, as the nodes would: one after another, they could outlast the outcall."""
    if not times:
        return [(2, "Outcalls are switched off: cannery.toml has `outcall_requests = 0`.")]
    if hosts is not None and not outcalls.is_listed(request.url, hosts):
        allowed = f"only to {', '.join(hosts)}" if hosts else "to no host"
        return [(1, f"This network's canisters may make outcalls {allowed}.")]
    got: list[outcalls.Fetch] = []

    def once() -> None:
        got.append(outcalls.fetch(request))

    threads = [Thread(target=once, daemon=True) for _ in range(times)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return got
