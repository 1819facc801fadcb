"""Keys under a password: the format of their files, and where a password comes from."""

import json
import os
import sys
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING

from cannery.errors import UsageError
from cannery.files import read_text
from cannery_emulator.values import Principal

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

VERSION = 1
PASSWORD_VARIABLE, FILE_VARIABLE = "CANNERY_PASSWORD", "CANNERY_PASSWORD_FILE"

# Part of version 1, and not read from a file, which could then ask for any amount of memory.
_SCRYPT = {"n": 2**17, "r": 8, "p": 1}


def seal(pem: bytes, principal: Principal, password: str) -> bytes:
    salt, nonce = os.urandom(16), os.urandom(12)
    key = _cipher(password, salt).encrypt(nonce, pem, bytes(principal))
    fields = {"salt": salt.hex(), "nonce": nonce.hex(), "key": key.hex()}
    document = {"version": VERSION, "principal": str(principal), **fields}
    return f"{json.dumps(document, indent=2)}\n".encode()


class Sealed:
    """An encrypted key's file. Its principal can be read without the password."""

    def __init__(self, content: bytes) -> None:
        try:
            document = json.loads(content)
            if (version := document["version"]) > VERSION:
                raise UsageError(
                    f"It has format version {version}, and this Cannery reads up to {VERSION}. "
                    "Upgrade Cannery."
                )
            self.principal = Principal(document["principal"])
            parts = (bytes.fromhex(document[it]) for it in ("salt", "nonce", "key"))
            self._salt, self._nonce, self._key = parts
        except (LookupError, RecursionError, TypeError, ValueError) as error:
            raise UsageError(f"It is damaged ({error}).") from None

    def open(self, password: str) -> bytes:
        from cryptography.exceptions import InvalidTag

        try:
            cipher = _cipher(password, self._salt)
            return cipher.decrypt(self._nonce, self._key, bytes(self.principal))
        except (InvalidTag, ValueError):
            raise _wrong(password, "the file has been changed") from None


def decrypt_pem(pem: bytes, password: str) -> bytes:
    """From an encrypted PEM file, as `icp` and `openssl` write them, to a plain one."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey

    try:
        key = forms.load_pem_private_key(pem, os.fsencode(password))
    except (TypeError, UnsupportedAlgorithm, ValueError):
        raise _wrong(password, "it is not an encrypted key in PEM") from None
    is_curve = isinstance(key, EllipticCurvePrivateKey)
    form = forms.PrivateFormat.TraditionalOpenSSL if is_curve else forms.PrivateFormat.PKCS8
    return key.private_bytes(forms.Encoding.PEM, form, forms.NoEncryption())


def _wrong(password: str, otherwise: str) -> UsageError:
    cause = " The one given has a space at one end." if password != password.strip() else ""
    return UsageError(f"The password is wrong, or {otherwise}.{cause}")


def ask_password(subject: str, *, is_new: bool = False) -> str:
    """From a variable or the file that one names, or else from the terminal."""
    if file := os.environ.get(FILE_VARIABLE):
        password = read_text(Path(file)).rstrip("\n")
    else:
        password = os.environ.get(PASSWORD_VARIABLE) or _prompt(subject, twice=is_new)
    if not password:
        raise UsageError("A password cannot be empty.")
    return password


def _prompt(subject: str, *, twice: bool) -> str:
    from getpass import getpass

    if not any(it and it.isatty() for it in (sys.stdin, sys.stderr)):
        raise UsageError(
            f"There is no terminal to ask for the password of {subject}. Set {FILE_VARIABLE} or "
            f"{PASSWORD_VARIABLE}."
        )
    try:
        password = getpass(f"{'New password' if twice else 'Password'} for {subject}: ")
        if twice and password and getpass("Again: ") != password:
            raise UsageError("The two passwords differ. Nothing was stored.")
    except EOFError:
        return ""
    return password


def _cipher(password: str, salt: bytes) -> "AESGCM":
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM
    from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

    # Keyboards and editors compose accents in different ways.
    typed = unicodedata.normalize("NFC", password).encode(errors="surrogateescape")
    return AESGCM(Scrypt(salt, 32, **_SCRYPT).derive(typed))
