"""`cannery dashboard`."""

import os
import sys
from typing import Annotated

import typer

from cannery.cli.options import IdentityOption, open_workspace
from cannery.cli.output import JsonOption, note, report

_OPEN = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.argv[1]))"
_SECONDS_TO_FAIL = 3


NoOpenOption = Annotated[
    bool, typer.Option("--no-open", help="Only print the link, and open no browser.")
]


def dashboard(
    identity: IdentityOption = None, no_open: NoOpenOption = False, as_json: JsonOption = False
) -> None:
    """Open the local network's dashboard, to watch it, call canisters and control it."""
    from urllib.parse import urlencode

    from cannery import identity as identities
    from cannery_emulator import control

    workspace = open_workspace(identities.ANONYMOUS)  # so that a password is asked for only once
    name = identity or identities.current()
    key = None if name == identities.ANONYMOUS else identities.export(name).decode(errors="replace")
    url, folder = workspace.net.url, workspace.network_dir
    if key:
        control.order(folder, "dashboard.lend", name=name, pem=key)
    ticket = control.order(folder, "dashboard.invite")
    link = f"{url}/_/dashboard#{urlencode({'ticket': ticket, 'identity': name})}"
    show_link(link, no_open=no_open, as_json=as_json)


def show_link(link: str, *, no_open: bool, as_json: bool) -> None:
    report({"url": link}, link, as_json=as_json)
    if not no_open and not _open(link):
        note("No browser could be opened. Paste the link into one.")


def _open(link: str) -> bool:
    import subprocess

    # With no screen, Python would start a text browser, which cannot show the page.
    if sys.platform == "linux" and not any(
        map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))
    ):
        return False
    # In a process of its own, as a browser writes to the streams that it inherits, and may be
    # waited for until it is closed.
    opener = subprocess.Popen(
        [sys.executable, "-P", "-c", _OPEN, link],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        return opener.wait(_SECONDS_TO_FAIL) == 0
    except subprocess.TimeoutExpired:
        return True
