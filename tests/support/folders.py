"""Looks into a network's folder, and damages it."""

import json

from cannery_emulator import control
from cannery_emulator.folder import Folder


def subnet_folder(folder):
    return folder / "current" / "subnet-0"


def checkpoints(folder):
    """The folders of those that the network has made for itself, oldest first."""
    return sorted(subnet_folder(folder).glob("checkpoints/*"))


def segments(folder):
    return sorted(subnet_folder(folder).glob("log/0*"))


def heights(folder):
    return [it["height"] for it in json.loads(Folder(folder).core.survey()) if not it["name"]]


def problems(folder):
    return Folder(folder).core.verify(None)[1]


def subnet_status(folder):
    (subnet,) = control.status(folder)["subnets"]
    return subnet


def contents(folder):
    return {it.relative_to(folder): it.read_bytes() for it in folder.rglob("*") if it.is_file()}


def bytes_on_disk(folder):
    """A file with several names counts once."""
    files = (path.stat() for path in folder.rglob("*") if path.is_file())
    return sum({it.st_ino: it.st_blocks * 512 for it in files}.values())


def flip(path, offset=None):
    """In place, so in every checkpoint that shares the file. The default is the middle."""
    with path.open("r+b") as file:
        file.seek(offset := path.stat().st_size // 2 if offset is None else offset)
        (byte,) = file.read(1)
        file.seek(offset)
        file.write(bytes([byte ^ 0x40]))


def shorten(path):
    with path.open("r+b") as file:
        file.truncate(path.stat().st_size // 2)


def remove(path):
    path.unlink()
