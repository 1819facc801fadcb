"""Every error that Cannery raises on purpose is a `CanneryError`."""

from cannery_emulator.errors import CandidError, CanneryError, Halted, JobError, UsageError, suggest

__all__ = [
    "BuildError",
    "CandidError",
    "CanneryError",
    "Halted",
    "JobError",
    "ProjectError",
    "UsageError",
    "suggest",
]


class ProjectError(CanneryError):
    """The project's files are missing or wrong."""

    __module__ = "cannery"


class BuildError(CanneryError):
    """A canister could not be built."""

    __module__ = "cannery"
