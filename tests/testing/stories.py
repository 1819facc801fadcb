"""Reads a counterexample as its user does."""

import re


def injections(counterexample):
    """For each numbered step, whether it is a fault."""
    steps = re.findall(r"^ +\d+\. (.*)", str(counterexample), re.MULTILINE)
    return ["(injected)" in it for it in steps]
