"""The errors that the Rust core raises. `cannery` exports them, and adds its own."""


class CanneryError(Exception):
    """Something Cannery was asked to do could not be done. The message says why."""

    __module__ = "cannery"


class UsageError(CanneryError):
    """The request itself is wrong: a bad name, flag or argument."""

    __module__ = "cannery"


class CandidError(UsageError):
    """A value does not fit its Candid type, or an interface does not parse."""

    __module__ = "cannery"
