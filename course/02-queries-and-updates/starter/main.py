from cannery.cdk import nat64, query, update

tally: dict[str, int] = {}


@query
def vote(option: str) -> nat64:
    """Replies with the option's new count."""
    tally[option] = tally.get(option, 0) + 1
    return tally[option]


@update
def votes(option: str) -> nat64:
    return tally.get(option, 0)
