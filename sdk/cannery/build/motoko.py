"""Motoko canisters, through the user's own `moc`."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from cannery.build.script import STDERR, without_secrets
from cannery.errors import BuildError
from cannery_emulator.values import Principal

NO_MOC = (
    "There is no Motoko compiler. Put `moc` on your PATH, pin one with `mops toolchain use moc`, "
    "or set DFX_MOC_PATH."
)


class Actor(NamedTuple):
    """A canister that the source may import."""

    name: str
    id: Principal
    candid: str


def find_moc(folder: Path) -> Path | None:
    """The one that the project pins comes before whichever the machine has."""
    return next(_candidates(folder), None)


def compile_motoko(
    folder: Path, main: Path, arguments: list[str], packtool: str, actors: Iterable[Actor] = ()
) -> bytes:
    """`packtool` is a command that prints the `--package` flags. The Candid is made public."""
    if not (moc := find_moc(folder)):
        raise BuildError(NO_MOC)
    with tempfile.TemporaryDirectory(prefix="cannery-moc-") as scratch:
        output = Path(scratch, "output.wasm")
        command = [str(moc), str(main), "-o", str(output), "-c", "--actor-idl", scratch]
        for section in ("candid:service", "candid:args"):
            command += ["--public-metadata", section]
        for actor in actors:
            Path(scratch, f"{actor.id}.did").write_text(actor.candid, encoding="utf-8")
            command += ["--actor-alias", actor.name, str(actor.id)]
        command += [*_packages(folder, moc, packtool), *arguments]
        try:
            status = subprocess.call(command, cwd=folder, env=without_secrets(), stdout=STDERR)
        except OSError as error:
            raise BuildError(f"Cannot run {moc}: {error.strerror}.") from error
        if status != 0 or not output.is_file():
            raise BuildError("moc failed, as it says above.")
        return output.read_bytes()


def uses_mops(folder: Path) -> bool:
    return any((it / "mops.toml").is_file() for it in (folder, *folder.parents))


def _candidates(folder: Path) -> Iterator[Path]:
    if chosen := os.environ.get("DFX_MOC_PATH"):
        yield Path(shutil.which(chosen) or chosen).absolute()
    if uses_mops(folder) and (pinned := _ask(folder, "mops toolchain bin moc")):
        yield folder / pinned.splitlines()[-1]
    if found := shutil.which("moc"):
        yield Path(found).absolute()
    if (cache := _ask(folder, "dfx cache show")) and Path(cache, "moc").is_file():
        yield Path(cache, "moc")


def _packages(folder: Path, moc: Path, packtool: str) -> list[str]:
    if packtool.strip():
        if (flags := _ask(folder, packtool)) is None:
            raise BuildError(f"`{packtool}`, which lists the packages, is missing or failed.")
        return flags.split()
    # Those that `dfx` ships.
    shipped = (moc.resolve().with_name(it) for it in ("base", "core"))
    return [word for it in shipped if it.is_dir() for word in ("--package", it.name, str(it))]


def _ask(folder: Path, command: str) -> str | None:
    try:
        printed = subprocess.check_output(command.split(), cwd=folder, env=without_secrets())
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(printed).strip()
