"""Reaches the outside world: makes outcalls, and signs."""

from dataclasses import dataclass
from typing import Literal

from cannery.cdk import (
    CallError,
    Err,
    Ok,
    Principal,
    _system,
    call_raw,
    caller,
    composite_query,
    cycles_refunded,
    data_certificate,
    management,
    nat,
    nat64,
    query,
    reject,
    update,
)
from cannery.cdk.management import (
    EcdsaKeyId,
    HttpHeader,
    HttpResponse,
    SchnorrKeyId,
    TransformArgs,
    VetKdKeyId,
    records,
)

Algorithm = Literal["bip340secp256k1", "ed25519"]


@query(name="tidy é")
def tidy(args: TransformArgs) -> HttpResponse:
    """Drops the headers, and adds the context to the body."""
    assert caller() == Principal("aaaaa-aa")
    return HttpResponse(args.response.status, [], args.response.body + args.context)


def undeclared(args: TransformArgs) -> HttpResponse:
    return args.response


@update
async def fetch(url: str, most: nat64 | None) -> Ok[HttpResponse] | Err[str]:
    try:
        return Ok(await management.http_request(url, max_response_bytes=most))
    except CallError as error:
        return Err(error.message)


@update
async def fetch_tidily(url: str) -> bytes:
    response = await management.http_request(url, max_response_bytes=1_000, transform=tidy)
    return response.body


bodies: dict[str, list[bytes]] = {}


@update
async def remember(url: str) -> None:
    body = await fetch_tidily(url)
    bodies.setdefault(url, []).append(body)


@query
def remembered(url: str) -> list[bytes]:
    return bodies.get(url, [])


@update
async def post(url: str, body: bytes) -> HttpResponse:
    return await management.http_request(
        url,
        max_response_bytes=500,
        method="post",
        headers={"X-Name": "Zoë"},
        body=body,
        transform=tidy,
        context=b"!",
    )


@update
async def put_once(url: str) -> bytes:
    headers = [HttpHeader("a", "1"), HttpHeader("a", "2")]
    response = await management.http_request(
        url, max_response_bytes=500, method="put", headers=headers, is_replicated=False
    )
    return response.body


@update
async def fetch_wrongly(url: str) -> None:
    await management.http_request(url, transform=undeclared)


@update
async def ecdsa(key: str, digest: bytes) -> tuple[bytes, bytes]:
    signature = await management.sign_with_ecdsa(digest, EcdsaKeyId(key), [b"a"])
    return (await management.ecdsa_public_key(EcdsaKeyId(key), [b"a"])).public_key, signature


@update
async def schnorr(algorithm: Algorithm, message: bytes, root: bytes | None) -> tuple[bytes, bytes]:
    key = SchnorrKeyId("key_1", algorithm)
    aux = None if root is None else records.bip341(records.Taproot(root))
    signature = await management.sign_with_schnorr(message, key, aux=aux)
    return (await management.schnorr_public_key(key)).public_key, signature


@update
async def vetkey(name: bytes, transport: bytes) -> tuple[bytes, bytes]:
    key = VetKdKeyId("test_key_1")
    encrypted = await management.vetkd_derive_key(name, transport, key, b"notes")
    return await management.vetkd_public_key(key, b"notes"), encrypted


@dataclass
class Answer:
    reply: bytes | None
    code: int
    message: str
    refund: nat


@update
async def relay(method: str, arg: bytes, cycles: nat) -> Answer:
    """Calls the management canister with exactly these bytes and cycles."""
    try:
        reply = await call_raw("aaaaa-aa", method, arg, cycles=cycles)
    except CallError as error:
        return Answer(None, int(error.code), error.message, cycles_refunded())
    return Answer(reply, 0, "", cycles_refunded())


contexts: list[bytes] = []


@query
def misbehave(args: TransformArgs) -> HttpResponse:
    contexts.append(args.context)
    if args.context == b"reject":
        reject("no thanks")
    assert args.context != b"trap"
    seen = f"{len(contexts)} {_system.in_replicated_execution()} {data_certificate()}"
    return HttpResponse(200, [], seen.encode())


@composite_query
async def composite(args: TransformArgs) -> HttpResponse:
    return args.response
