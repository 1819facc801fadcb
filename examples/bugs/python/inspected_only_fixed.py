"""The method checks too. `inspect_message` only spares it the fee for junk."""

from cannery.cdk import inspect_message, is_controller, update


@inspect_message
def inspect(method: str) -> bool:
    return is_controller()


@update(guard=is_controller)
def wipe() -> None:
    print("wiped")
