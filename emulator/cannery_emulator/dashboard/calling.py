"""Makes the form's calls. The page holds no key, so they are signed here."""

import asyncio
from typing import Any

from cannery_emulator import _native
from cannery_emulator.dashboard import sequence
from cannery_emulator.dashboard.views import Json, Views, interface_of, signature_of
from cannery_emulator.errors import UsageError, suggest
from cannery_emulator.values import Principal, describe, is_text

_ANONYMOUS = "anonymous"
_ANSWER_CHARACTERS = 30_000


class Callers:
    """The anonymous identity, and those that have been lent. A key is kept only in memory."""

    def __init__(self, views: Views, url: str) -> None:
        self._views = views
        self._url = url
        self._keys = {_ANONYMOUS: _native.Identity(None)}

    async def lend(self, name: str, pem: str) -> None:
        if not is_text(name) or name == _ANONYMOUS or not is_text(pem):
            raise UsageError(f"An identity is lent as a name other than {_ANONYMOUS}, and a PEM.")
        self._keys[name] = _native.Identity(pem.encode())

    async def survey(self) -> list[list[str]]:
        keys = self._keys.items()
        return [[name, str(Principal.from_bytes(key.principal()))] for name, key in keys]

    async def call(
        self, caller: str, canister: str, method: str, arguments: str, is_query: bool
    ) -> Json:
        """An update is only submitted, as the network may be paused. `answer` follows it up."""
        key, found = self._key(caller), await self._views.find(canister)
        target = bytes(Principal(canister))

        def send() -> Json:
            signature = signature_of(interface := interface_of(found), method)
            arg = (signature.parse if signature else _native.parse_untyped)(arguments)
            agent = self._agent()
            request_id, answer = (agent.query if is_query else agent.submit)(
                (key, target, target, method, arg)
            )
            return {
                "request_id": request_id.hex(),
                "answer": shown_answer(answer, interface, method),
            }

        return await asyncio.to_thread(send)

    async def answer(self, caller: str, canister: str, method: str, request_id: str) -> Json | None:
        key, found = self._key(caller), await self._views.find(canister)
        target = bytes(Principal(canister))

        def ask() -> Json | None:
            answer = self._agent().status(key, bytes.fromhex(request_id), target, False)
            return shown_answer(answer, interface_of(found), method)

        return await asyncio.to_thread(ask)

    def _key(self, caller: str) -> _native.Identity:
        if not is_text(caller) or caller not in self._keys:
            advice = suggest(str(caller), self._keys)
            raise UsageError(f"The identity {describe(caller)} has not been lent. {advice}")
        return self._keys[caller]

    def _agent(self) -> _native.Agent:
        """A new one each time, as a reset changes the root key."""
        agent = _native.Agent(self._url, True, None)
        agent.fetch_root_key()
        return agent


def shown_answer(answer: Any, interface: _native.Interface | None, method: str) -> Json | None:
    if answer is None:
        return None
    if isinstance(answer, bytes):
        call: Json = {"method": method, "reply": answer.hex(), "reject": None}
    else:
        call = {"reject": dict(zip(("code", "error_code", "message"), answer, strict=True))}
    return sequence.answer(interface, call, _ANSWER_CHARACTERS)
