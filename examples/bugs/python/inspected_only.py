"""Checks the caller in `inspect_message`, which calls from canisters never pass through."""

from cannery.cdk import inspect_message, is_controller, update


@inspect_message
def inspect(method: str) -> bool:
    return is_controller()


@update
def wipe() -> None:
    print("wiped")
