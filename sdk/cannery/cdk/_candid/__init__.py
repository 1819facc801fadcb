"""Candid from type hints.

`model` is the graph of types, which `hints` builds from Python and `table` from bytes. `encoder`
and `decoder` compile it to closures, `did` prints it, and `subtyping` compares two of them.
"""

from cannery.cdk._candid.did import service_text
from cannery.cdk._candid.hints import hint_of
from cannery.cdk._candid.signature import Signature
from cannery.cdk._candid.vocabulary import (
    Case,
    DeclaredMethod,
    Err,
    Func,
    HintError,
    Method,
    Methods,
    Mode,
    Ok,
    empty,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    nat,
    nat8,
    nat16,
    nat32,
    nat64,
    reserved,
)
from cannery_emulator.errors import CandidError

__all__ = [
    "CandidError",
    "Case",
    "DeclaredMethod",
    "Err",
    "Func",
    "HintError",
    "Method",
    "Methods",
    "Mode",
    "Ok",
    "Signature",
    "empty",
    "float32",
    "float64",
    "hint_of",
    "int8",
    "int16",
    "int32",
    "int64",
    "nat",
    "nat8",
    "nat16",
    "nat32",
    "nat64",
    "reserved",
    "service_text",
]
