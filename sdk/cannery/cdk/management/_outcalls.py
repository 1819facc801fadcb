"""HTTPS outcalls."""

# mypy: disable-error-code="empty-body"

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from cannery.cdk import _system
from cannery.cdk._candid import Func, nat64
from cannery.cdk._context import canister_id
from cannery.cdk._decorators import queries
from cannery.cdk.management._remote import remote
from cannery.cdk.management.records import (
    HttpHeader,
    HttpMethod,
    HttpResponse,
    Transform,
    TransformArgs,
)

_MAX_RESPONSE_BYTES = 2_000_000


async def http_request(
    url: str,
    *,
    max_response_bytes: int | None = None,
    method: HttpMethod = "get",
    headers: Mapping[str, str] | Iterable[HttpHeader] = (),
    body: bytes | None = None,
    transform: Callable[[TransformArgs], HttpResponse] | None = None,
    context: bytes = b"",
    is_replicated: bool | None = None,
) -> HttpResponse:
    """Every node makes the request, and most must get the same response. `transform`, one of this
    canister's queries, is given each with `context`, and takes out what differs.

    The fee is attached. It is for `max_response_bytes`, or else for 2 MB, whatever comes back.
    """
    if isinstance(headers, Mapping):
        headers = [HttpHeader(*it) for it in headers.items()]
    transformer = None if transform is None else Transform(_reference(transform), context)
    return await _send(
        url, max_response_bytes, method, list(headers), body, transformer, is_replicated
    )


def _reference(transform: object) -> Func:
    function = getattr(transform, "__func__", transform)
    if function not in queries:
        raise TypeError(f"`transform` must be a @query of this canister, not {transform!r}.")
    return Func(canister_id(), queries[function])


def _fee(request: dict[str, Any]) -> int:
    texts = [request["url"], *(part for it in request["headers"] for part in (it.name, it.value))]
    size = len(request["body"] or b"")
    if transform := request["transform"]:
        texts.append(transform.function.method)
        size += len(transform.context)
    size += sum(len(text.encode()) for text in texts)
    most = request["max_response_bytes"]
    # Over the limit it is refused for free, and must not fail for want of a fee instead.
    most = _MAX_RESPONSE_BYTES if most is None else min(most, _MAX_RESPONSE_BYTES)
    return _system.cost_http_request(size, most)


@remote(name="http_request", fee=_fee)
async def _send(
    url: str,
    max_response_bytes: nat64 | None,
    method: HttpMethod,
    headers: list[HttpHeader],
    body: bytes | None,
    transform: Transform | None,
    is_replicated: bool | None,
) -> HttpResponse: ...
