"""Serves whatever page it was last given, with whatever proof. Certifying is up to the test."""

from base64 import b64encode
from dataclasses import dataclass
from typing import Annotated

from cannery.cdk import (
    Case,
    Func,
    Method,
    canister_id,
    data_certificate,
    nat16,
    query,
    set_certified_data,
    trap,
    update,
)

Headers = list[tuple[str, str]]


@dataclass
class Request:
    method: str
    url: str
    headers: Headers
    body: bytes


@dataclass
class Chunk:
    body: bytes
    token: int | None


@dataclass
class Stream:
    callback: Annotated[Func, Method([int], [Chunk], "query")]
    token: int


class Callback(Case[Stream]):
    pass


class Unused(Case[None]):
    """It takes two cases to make a union."""


@dataclass
class Response:
    status_code: nat16
    headers: Headers
    body: bytes
    upgrade: bool | None = None
    streaming_strategy: Callback | Unused | None = None


@dataclass
class Page:
    status: nat16
    headers: Headers
    chunks: list[bytes]
    proof: str | None


pages: list[Page] = []
updates: list[Request] = []


@update
def put(new: Page) -> None:
    pages[:] = [new]


@update
def certify(root: bytes) -> None:
    set_certified_data(root)


@query
def certificate() -> bytes | None:
    return data_certificate()


@query
def http_request(request: Request) -> Response:
    if request.url.startswith("/update"):
        return Response(500, [], b"A gateway ignores this.", upgrade=True)
    if request.url == "/trap":
        trap(request.body.decode())
    (page,) = pages
    headers = list(page.headers)
    if page.proof:
        signed = b64encode(data_certificate()).decode()
        headers.append(("IC-Certificate", f"certificate=:{signed}:, {page.proof}"))
    rest = Callback(Stream(Func(canister_id(), "chunk"), 1)) if len(page.chunks) > 1 else None
    return Response(page.status, headers, page.chunks[0], streaming_strategy=rest)


@query
def chunk(index: int) -> Chunk:
    (page,) = pages
    if not page.chunks[index]:
        trap("The chunk is lost.")
    return Chunk(page.chunks[index], index + 1 if index + 1 < len(page.chunks) else None)


@update
def http_request_update(request: Request) -> Response:
    updates.append(request)
    return Response(201, [("content-type", "text/plain")], b"Noted.")


@query
def last_update() -> Request:
    return updates[-1]
