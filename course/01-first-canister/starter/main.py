from cannery.cdk import query


@query
def greet(name: str) -> str:
    return "Hello, world!"
