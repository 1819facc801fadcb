"""The public surface changes only on purpose: see docs/compatibility.md."""

import difflib
import re
from pathlib import Path

import pytest

from compatibility import json_keys, surface

# The manual gives these by a rule, such as "`int8` to `int64`" or "behaves as a set".
IMPLIED = {"int16", "int32", "discard", "popitem"}
# Their names are those of the Internet Computer's specification.
SPECIFIED = "cannery.cdk.management.", "cannery.RejectCode."


@pytest.fixture(scope="module")
def listing():
    return surface.listing()


@pytest.fixture(scope="module")
def manual():
    return "\n".join(it.read_text("utf-8") for it in surface.ROOT.glob("docs/*.md"))


def compare(lister, now):
    before = lister.LISTING.read_text("utf-8").splitlines()
    changes = difflib.unified_diff(before, now.splitlines(), "listed", "now", n=2, lineterm="")
    if text := "\n".join(changes):
        command = f"python {Path(lister.__file__).relative_to(surface.ROOT)}"
        advice = f"If that is meant, and breaks no program, run `{command}`."
        pytest.fail(f"The public surface has changed. {advice}\n\n{text}", pytrace=False)


def test_the_surface_is_as_listed(listing):
    compare(surface, listing)


def test_json_is_as_listed(tmp_path):
    compare(json_keys, json_keys.listing(tmp_path))


def test_keys_are_in_snake_case():
    keys = re.findall("^  (.*)", json_keys.LISTING.read_text("utf-8"), re.MULTILINE)
    assert [it for it in keys if not re.fullmatch(r"[a-z0-9_.\[\]]+", it)] == []


@pytest.mark.parametrize("name", surface.PUBLIC_MODULES)
def test_every_exported_name_can_be_imported(name):
    exec(f"from {name} import *", {})


def test_every_command_has_json():
    leaves = [(path, it) for path, it in surface.command_tree() if not hasattr(it, "commands")]
    assert [path for path, it in leaves if all("--json" not in p.opts for p in it.params)] == []


def test_a_flag_has_the_same_short_form_everywhere():
    forms = {}
    for _, command in surface.command_tree():
        for it in command.params:
            forms.setdefault(it.opts[0], set()).add(tuple(it.opts))
    assert [it for it in forms.values() if len(it) > 1] == []


def test_every_python_name_is_in_the_manual(listing, manual):
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.DOTALL))
    known = {*re.findall(r"\w+", code), *IMPLIED}
    names = re.findall(r"^(?:class )?((?:cannery|<\w+>)\.[\w.]+)", listing, re.MULTILINE)
    own = [it for it in names if "__" not in it and not it.startswith(SPECIFIED)]
    assert [it for it in own if it.rpartition(".")[2] not in known] == []


def test_every_flag_variable_key_and_route_is_in_the_manual(listing, manual):
    rest = listing.partition("# pytest")[2]
    names = re.findall(r"--[a-z-]+|CANNERY_\w+|/_/\w+", rest)
    names += (re.search(r"(\w+)( =|$)", it)[1] for it in surface.keys(surface.CanneryToml))
    known = set(re.findall(r"/_/\w+|[\w-]+", manual))
    assert {it for it in names if not known & {it, it.replace("--", "--no-")}} == set()
