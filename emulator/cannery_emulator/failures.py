"""What the HTTP gateway shows in place of a canister's page. The statuses are `ic-gateway`'s."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response

from cannery_emulator.legible import printable
from cannery_emulator.values import Principal

_HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'",
    "x-content-type-options": "nosniff",
}
_PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>
  :root {{ color-scheme: light dark; font: 1rem/1.5 system-ui, sans-serif }}
  body {{ max-width: 42rem; margin: 4rem auto; padding: 0 1rem; overflow-wrap: anywhere }}
  pre {{ background: #8882; padding: 1rem; white-space: pre-wrap }}
</style>
<h1>{title}</h1>
<pre>{cause}</pre>
<p>{advice}</p>
{link}
</html>
"""


@dataclass
class Failure(Exception):
    status: int
    title: str
    cause: str
    """It may hold a canister's text, or a visitor's."""
    advice: str
    link: str = ""

    def response(self, request: Request) -> Response:
        """A page for a browser, and text that is safe in a terminal for anything else."""
        cause = printable(self.cause)
        if "text/html" not in request.headers.get("accept", ""):
            text = "\n\n".join(filter(None, [self.title, cause, self.advice, self.link]))
            return PlainTextResponse(f"{text}\n", self.status, _HEADERS)
        page = _PAGE.format(
            title=escape(self.title),
            cause=escape(cause),
            advice=re.sub("`(.+?)`", r"<code>\1</code>", escape(self.advice)),
            link=self.link and '<p><a href="{0}">{0}</a></p>'.format(escape(self.link)),
        )
        return HTMLResponse(page, self.status, _HEADERS)


def unknown_name(label: str, names: Iterable[str]) -> Failure:
    known = ", ".join(sorted(names))
    cause = f"{label!r} is neither an id nor the name of exactly one deployed canister."
    cause += f"\nDeployed: {known}." if known else ""
    return Failure(400, "No canister was named", cause, "`cannery deploy` gives each its address.")


def bad_method(method: str, allowed: Iterable[str]) -> Failure:
    cause = f"A gateway does not pass {method} on to canisters."
    return Failure(405, "The method is not allowed", cause, f"Use one of {', '.join(allowed)}.")


def too_large() -> Failure:
    cause = "The whole request must fit in one message to the canister."
    return Failure(413, "The request is too large", cause, "Send it in parts of under 2 MB.")


def bad_status(status: int) -> Failure:
    cause = f"It answered with the status {status}."
    return Failure(503, "The canister failed", cause, "Answer with a status from 200 to 599.")


def explain(problem: str, status: int, canister: Principal, raw_url: str) -> Failure:
    """`problem` and `status` are what `Agent.http` gave."""
    kind, _, cause = problem.partition(": ")
    if kind == "verification":
        advice = (
            "Mainnet's gateways make the same check. Certify the response, or set `upgrade` and "
            "answer from `http_request_update`. `cannery init NAME --template web` shows both. "
            "To see it unverified, use the raw address:"
        )
        return Failure(503, "The response failed verification", cause, advice, raw_url)
    if kind.startswith("reject 3 ") or (status == 400 and "not belong to any subnet" in problem):
        cause = f"This network has no canister {canister}."
        return Failure(404, "The canister was not found", cause, "`cannery deploy` makes it.")
    if kind == "reject 5 IC0536":
        advice = (
            "A canister serves pages from a query `http_request`, and from an update "
            "`http_request_update` if that asks for it. Call its other methods with `cannery call`."
        )
        return Failure(503, "The canister has no page", cause, advice)
    if kind.startswith("reject "):
        advice = f"See `cannery canister status {canister}` and `cannery logs {canister}`."
        return Failure(503, "The canister failed", cause, advice)
    if status == 413:
        return too_large()
    if status == 400:
        return Failure(400, "The request is malformed", problem, "Correct it, and send it again.")
    advice = "Check `http_request` against the HTTP gateway protocol, and see `cannery status`."
    return Failure(503, "No usable response came", problem, advice)
