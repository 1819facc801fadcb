from cannery.cdk import heartbeat, nat64, query, time_ns

MINUTE_NS = 60 * 10**9

count = 0
due = 0


def ring() -> None:
    global count
    count += 1


@heartbeat
def watch_the_clock() -> None:
    global due
    if time_ns() >= due:
        if due:
            ring()
        due = time_ns() + MINUTE_NS


@query
def rings() -> nat64:
    return count
