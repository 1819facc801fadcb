"""Keys that sign requests, and the user's named ones in the config folder."""

import os
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from cannery import keystore
from cannery.errors import UsageError, suggest
from cannery.files import decode, read_text, write_atomically
from cannery_emulator import _native
from cannery_emulator.paths import config_dir
from cannery_emulator.values import Principal, describe

DEFAULT = "default"
ANONYMOUS = "anonymous"

_PLAIN, _SEALED = ".pem", ".json"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_ENCRYPTED = re.compile(rb"-BEGIN ENCRYPTED |Proc-Type: *4,ENCRYPTED")
_ED25519_PKCS8 = bytes.fromhex("302e020100300506032b657004220420")


class Identity:
    """An Ed25519, secp256k1 or P-256 key. `Identity()` makes a new one that is kept nowhere."""

    __module__ = "cannery"

    def __init__(self) -> None:
        self._adopt(new_pem())

    @classmethod
    def from_pem(cls, pem: str | bytes) -> Self:
        if not isinstance(pem, str | bytes):
            raise UsageError(f"`from_pem` takes a key's text or bytes, not {describe(pem)}.")
        identity = cls.__new__(cls)
        identity._adopt(_tidy(pem.encode(errors="replace") if isinstance(pem, str) else pem))
        return identity

    @classmethod
    def anonymous(cls) -> Self:
        identity = cls.__new__(cls)
        identity._adopt(None)
        return identity

    @classmethod
    def load(cls, name: str | None = None, *, password: str | None = None) -> Self:
        """One that `cannery identity` lists, or else the one in use.

        An encrypted one takes `password`, or else gets it as the command line does.
        """
        name = name or current()
        if name == ANONYMOUS:
            return cls.anonymous()
        if not isinstance(password, str | None):
            raise UsageError(f"A password is text, not {type(password).__name__}.")
        pem = export(name, password)
        with _about(_file(name)):
            return cls.from_pem(pem)

    def _adopt(self, pem: bytes | None) -> None:
        self._key = _native.Identity(pem)
        self.principal = Principal.from_bytes(self._key.principal())

    def __principal__(self) -> Principal:
        return self.principal

    def __repr__(self) -> str:
        return f"<Identity {self.principal}>"


def names() -> list[str]:
    """The default identity is always among them; its key is made when it is first used."""
    files = (file for it in (_PLAIN, _SEALED) for file in _folder().glob(f"*{it}"))
    return sorted({ANONYMOUS, DEFAULT, *(file.stem for file in files)})


def is_encrypted(name: str) -> bool:
    return _file(name).suffix == _SEALED


def principal(name: str) -> Principal:
    """It takes no password."""
    if not is_encrypted(name):
        return Identity.load(name).principal
    return _sealed(name).principal


def current() -> str:
    try:
        return (_folder() / "current").read_text().strip() or DEFAULT
    except FileNotFoundError:
        return DEFAULT


def use(name: str) -> None:
    principal(name)
    write_atomically(_folder() / "current", f"{name}\n".encode())


def create(name: str, *, encrypt: bool = False) -> Identity:
    _check_vacant(name)
    return _keep(name, new_pem(), encrypt=encrypt)


def take_in(name: str, file: Path, *, encrypt: bool) -> Identity:
    """The password of an encrypted `file` is the identity's too."""
    _check_vacant(name)
    pem, password = read_text(file).encode(), None
    with _about(file):
        if _ENCRYPTED.search(pem):
            password = keystore.ask_password(str(file))
            pem = keystore.decrypt_pem(pem, password)
        Identity.from_pem(pem)
    return _keep(name, pem, encrypt=encrypt, password=password)


def export(name: str, password: str | None = None) -> bytes:
    """The key, as plain PEM."""
    _check_exists(name)
    if name == ANONYMOUS:
        raise UsageError("The anonymous identity has no key.")
    if name == DEFAULT and not _file(name).exists():
        _store(_file(name), new_pem())
    if not is_encrypted(name):
        return _tidy(_file(name).read_bytes())
    sealed = _sealed(name)
    password = password or keystore.ask_password(f"the identity {name}")
    with _about(_file(name)):
        return sealed.open(password)


def _keep(name: str, pem: bytes, *, encrypt: bool, password: str | None = None) -> Identity:
    identity, content = Identity.from_pem(pem), _tidy(pem)
    if encrypt:
        password = password or keystore.ask_password(f"the identity {name}", is_new=True)
        content = keystore.seal(content, identity.principal, password)
    _check_vacant(name)  # the prompt may have taken a while
    if not _store(_folder() / f"{name}{_SEALED if encrypt else _PLAIN}", content):
        raise _taken(name)
    return identity


def _tidy(pem: bytes) -> bytes:
    """A key that is not encrypted, without what editors and pasting add to it."""
    lines = (" ".join(it.split()) for it in decode(pem, "replace").split("\n"))
    return "".join(f"{it}\n" for it in lines if it).encode()


def _check_vacant(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot name an identity. Use up to 64 letters, digits, '.', '_' and '-'."
        )
    if name == ANONYMOUS or _file(name).exists():
        raise _taken(name)


def _taken(name: str) -> UsageError:
    return UsageError(f"There is an identity named {name!r} already.")


def _sealed(name: str) -> keystore.Sealed:
    with _about(_file(name)):
        return keystore.Sealed(_file(name).read_bytes())


@contextmanager
def _about(file: Path) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None


def _folder() -> Path:
    return config_dir() / "identities"


def _file(name: str) -> Path:
    sealed = _folder() / f"{name}{_SEALED}"
    return sealed if sealed.exists() else _folder() / f"{name}{_PLAIN}"


def _check_exists(name: str) -> None:
    if name not in (known := names()):
        raise UsageError(f"There is no identity named {name!r}. {suggest(name, known)}")


def new_pem() -> bytes:
    key = b64encode(_ED25519_PKCS8 + os.urandom(32))
    return b"-----BEGIN PRIVATE KEY-----\n%s\n-----END PRIVATE KEY-----\n" % key


def _store(file: Path, content: bytes) -> bool:
    """Writes a file that only its owner can read, unless it exists. No key is ever replaced."""
    from tempfile import NamedTemporaryFile

    _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=_folder()) as draft:
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
        try:
            os.link(draft.name, file)
        except FileExistsError:
            return False
    return True
