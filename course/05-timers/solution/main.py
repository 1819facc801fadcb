from cannery.cdk import init, nat64, post_upgrade, query, set_interval

count = 0


def ring() -> None:
    global count
    count += 1


@init
@post_upgrade
def start() -> None:
    set_interval(60, ring)


@query
def rings() -> nat64:
    return count
