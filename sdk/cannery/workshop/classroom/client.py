"""Asks a class's server, for a student's commands and the teacher's."""

import json
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from cannery.errors import CanneryError, UsageError

MOST_UPLOAD_MIB = 8

_SECONDS_TO_CONNECT = 10
_SHOWN_CHARACTERS = 2000


@dataclass(frozen=True)
class ClassClient:
    url: str
    token: str = ""

    def get(self, route: str) -> Any:
        return self._request("GET", route, None)

    def post(self, route: str, /, **fields: object) -> Any:
        return self._request("POST", route, json.dumps(fields))

    def _request(self, method: str, route: str, body: str | None) -> Any:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            url = urlsplit(self.url)
            kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
            connection = kind(url.netloc, timeout=_SECONDS_TO_CONNECT)
            try:
                connection.connect()
                connection.sock.settimeout(None)  # a check may have to wait its turn
                connection.request(method, url.path + route, body, headers)
                response = connection.getresponse()
                text = response.read().decode(errors="replace")
            finally:
                connection.close()
            if response.status == 200:
                return json.loads(text)
        except (OSError, HTTPException, ValueError) as error:
            raise CanneryError(f"No class answers at {self.url}: {error}.") from None
        raise (UsageError if response.status == 400 else CanneryError)(text[:_SHOWN_CHARACTERS])
