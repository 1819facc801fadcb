"""Keys that sign requests, and the user's named ones in the config folder."""

import os
import re
from base64 import b64encode
from pathlib import Path
from typing import Self

from cannery.errors import UsageError, suggest
from cannery_emulator import _native
from cannery_emulator.paths import config_dir
from cannery_emulator.values import Principal, describe

DEFAULT = "default"
ANONYMOUS = "anonymous"

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_ED25519_PKCS8 = bytes.fromhex("302e020100300506032b657004220420")


class Identity:
    """An Ed25519, secp256k1 or P-256 key. `Identity()` makes a new one that is kept nowhere."""

    __module__ = "cannery"

    def __init__(self) -> None:
        self._adopt(_new_pem())

    @classmethod
    def from_pem(cls, pem: str | bytes) -> Self:
        if not isinstance(pem, str | bytes):
            raise UsageError(f"`from_pem` takes a key's text or bytes, not {describe(pem)}.")
        identity = cls.__new__(cls)
        identity._adopt(pem.encode(errors="replace") if isinstance(pem, str) else pem)
        return identity

    @classmethod
    def anonymous(cls) -> Self:
        identity = cls.__new__(cls)
        identity._adopt(None)
        return identity

    @classmethod
    def load(cls, name: str | None = None) -> Self:
        """One that `cannery identity` lists, or else the one in use."""
        name = name or current()
        if name == ANONYMOUS:
            return cls.anonymous()
        _check_exists(name)
        if name == DEFAULT and not _file(name).exists():
            _store(name)
        try:
            return cls.from_pem(_file(name).read_bytes())
        except UsageError as error:
            raise UsageError(f"{_file(name)}: {error}") from None

    def _adopt(self, pem: bytes | None) -> None:
        self._key = _native.Identity(pem)
        self.principal = Principal.from_bytes(self._key.principal())

    def __principal__(self) -> Principal:
        return self.principal

    def __repr__(self) -> str:
        return f"<Identity {self.principal}>"


def names() -> list[str]:
    """The default identity is always among them; its key is made when it is first used."""
    return sorted({ANONYMOUS, DEFAULT, *(file.stem for file in _folder().glob("*.pem"))})


def current() -> str:
    try:
        return (_folder() / "current").read_text().strip() or DEFAULT
    except FileNotFoundError:
        return DEFAULT


def use(name: str) -> None:
    from cannery.build.files import write_atomically

    Identity.load(name)
    write_atomically(_folder() / "current", f"{name}\n".encode())


def create(name: str) -> Identity:
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot name an identity. Use up to 64 letters, digits, '.', '_' and '-'."
        )
    if name == ANONYMOUS or not _store(name):
        raise UsageError(f"There is an identity named {name!r} already.")
    return Identity.load(name)


def _folder() -> Path:
    return config_dir() / "identities"


def _file(name: str) -> Path:
    return _folder() / f"{name}.pem"


def _check_exists(name: str) -> None:
    if name not in (known := names()):
        raise UsageError(f"There is no identity named {name!r}. {suggest(name, known)}")


def _new_pem() -> bytes:
    key = b64encode(_ED25519_PKCS8 + os.urandom(32))
    return b"-----BEGIN PRIVATE KEY-----\n%s\n-----END PRIVATE KEY-----\n" % key


def _store(name: str) -> bool:
    """Writes a new key that only its owner can read, unless the name has one. None is replaced."""
    from tempfile import NamedTemporaryFile

    _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=_folder()) as draft:
        draft.write(_new_pem())
        draft.flush()
        os.fsync(draft.fileno())
        try:
            os.link(draft.name, _file(name))
        except FileExistsError:
            return False
    return True
