"""A canister that evaluates Python, on a network of its own."""

import ast
import textwrap
from functools import cache
from pathlib import Path

from cannery import Network

SOURCE = Path(__file__).parents[1] / "canisters" / "runtime" / "console.py"


@cache
def _deployed():
    net = Network()
    return net, net.deploy(SOURCE)


class Console:
    def __init__(self):
        net, canister = _deployed()
        self.net = net.fork()
        self.canister = self.net.canister(canister)

    def __call__(self, source, method="run"):
        """The value of the last line, which must be one that a literal can express."""
        return ast.literal_eval(self.canister[method](textwrap.dedent(source)))

    def log(self):
        return [record.text for record in self.net.logs(self.canister)]
