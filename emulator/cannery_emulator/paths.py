"""The user's own folders. Every command imports this, so it uses the standard library alone."""

import os
import sys
from pathlib import Path


def cache_dir() -> Path:
    """Where Cannery keeps what it can make or fetch again. The folder may not exist yet."""
    return _folder("CANNERY_CACHE_DIR", "XDG_CACHE_HOME", unix=".cache", macos="Library/Caches")


def config_dir() -> Path:
    """Where Cannery keeps what the user would miss. The folder may not exist yet."""
    return _folder(
        "CANNERY_CONFIG_DIR", "XDG_CONFIG_HOME", unix=".config", macos="Library/Application Support"
    )


def _folder(override: str, xdg: str, *, unix: str, macos: str) -> Path:
    if chosen := os.environ.get(override):
        return Path(chosen).absolute()
    base = Path(os.environ.get(xdg, ""))
    if not base.is_absolute():  # XDG says to ignore a relative path
        base = Path.home() / (macos if sys.platform == "darwin" else unix)
    return base / "cannery"


def code_cache_dir() -> Path:
    """Where compiled modules are kept."""
    return cache_dir() / "code"


def jobs_dir() -> Path:
    """Where the results and objects of jobs are kept."""
    return Path(os.environ.get("CANNERY_JOBS_DIR") or cache_dir() / "jobs").absolute()
