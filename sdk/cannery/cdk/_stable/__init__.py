"""Typed data in stable memory, laid out as docs/stable-memory.md says.

From the bottom: `memory` hands out blocks, `node` and `tree` make ordered maps of bytes from them,
`directory` finds a tree by name and checks its type, `store` and `keys` turn values into bytes,
and `keyed`, `sequence`, `cell` and `fields` are what a canister sees.
"""

from cannery.cdk._stable.cell import StableCell
from cannery.cdk._stable.errors import DeclarationError, StableError
from cannery.cdk._stable.fields import field
from cannery.cdk._stable.keyed import StableDict, StableSet
from cannery.cdk._stable.sequence import StableList
from cannery.cdk._stable.store import resume, save
from cannery.cdk._stable.structure import MISSING, attach, declared, prepare

__all__ = [
    "MISSING",
    "DeclarationError",
    "StableCell",
    "StableDict",
    "StableError",
    "StableList",
    "StableSet",
    "attach",
    "declared",
    "field",
    "prepare",
    "resume",
    "save",
]
