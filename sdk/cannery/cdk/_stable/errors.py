"""What can go wrong with a stable structure."""

from cannery_emulator.errors import UsageError


class StableError(UsageError):
    """Stable memory holds something that this canister cannot read. Nothing was changed."""


class DeclarationError(UsageError):
    """A structure is declared wrongly, at this place in the source."""

    def __init__(self, message: str, filename: str, lineno: int) -> None:
        super().__init__(message)
        self.message = message
        self.filename = filename
        self.lineno = lineno
