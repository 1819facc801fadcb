"""Live mode's HTTP gateway: a port of its own, with one instance's API and its canisters' pages."""

import re
import socket

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from cannery.pocket_ic import wire
from cannery.pocket_ic.errors import unsupported
from cannery.pocket_ic.ports import listen
from cannery_emulator.control import LOOPBACK
from cannery_emulator.web import Gateway

_DOMAINS = "localhost", LOOPBACK
_LOCAL_HOST = r"(([\w-]+\.)*localhost\.?|127\.0\.0\.1|\[::1\])(:[0-9]+)?"


def open_port(options: wire.GatewayOptions) -> socket.socket:
    if options.ip_addr not in (None, LOOPBACK):
        raise unsupported(f"a gateway at {options.ip_addr}", f"It listens on {LOOPBACK} only.")
    for domain in options.domains or ():
        if domain not in _DOMAINS:
            raise unsupported(f"the gateway domain {domain}", "Pages are at `<id>.localhost`.")
    for option in ("https_config", "domain_custom_provider_local_file"):
        if getattr(options, option):
            raise unsupported(f"a gateway's `{option}`")
    return listen(options.port or 0)


def gateway_app(api: ASGIApp, port: int) -> ASGIApp:
    """Only pages from this machine may use it: anonymous callers control most tests' canisters."""
    gateway = Gateway(api, f"http://{LOOPBACK}:{port}")

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin", "http://localhost")
        if re.fullmatch(f"{_LOCAL_HOST} https?://{_LOCAL_HOST}", f"{host} {origin}".lower()):
            await gateway(scope, receive, send)
        else:
            why = "This gateway needs a Host, and any Origin, of 127.0.0.1 or localhost."
            await PlainTextResponse(why, 403)(scope, receive, send)

    return app
