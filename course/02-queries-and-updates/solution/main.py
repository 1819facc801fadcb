from cannery.cdk import nat64, query, trap, update

tally: dict[str, int] = {}


@update
def vote(option: str) -> nat64:
    """Replies with the option's new count."""
    if not option:
        trap("Name an option.")
    tally[option] = tally.get(option, 0) + 1
    return tally[option]


@query
def votes(option: str) -> nat64:
    return tally.get(option, 0)
