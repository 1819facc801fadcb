from cannery.cdk import Principal, caller, query


@query
def greet(name: str) -> str:
    return f"Hello, {name}!"


@query
def whoami() -> Principal:
    return caller()
