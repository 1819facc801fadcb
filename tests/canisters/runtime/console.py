"""Runs whatever source it is sent, so that one build serves many tests."""

import ast

from cannery.cdk import query, seed_randomness, update


@update
def run(source: str) -> str:
    """The `repr` of the expression that ends `source`."""
    *statements, last = ast.parse(source).body
    namespace = {"__name__": __name__}
    exec(compile(ast.Module(statements, []), "<console>", "exec"), namespace)
    return repr(eval(compile(ast.Expression(last.value), "<console>", "eval"), namespace))


@query
def peek(source: str) -> str:
    return run(source)


@update
async def seed() -> None:
    await seed_randomness()
