"""Values, replies and interfaces made to do harm. Each ends in an error, never in a crash."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from api.canisters import echo, replying
from cannery import CandidError

NESTS = "type Nest = vec Nest; type Maybe = opt Maybe;"
SUITE = Path(__file__).parents[3] / "shared" / "data" / "candid"


def test_a_value_nested_without_end(net):
    method = echo(net, "Nest", NESTS)
    circular, deep = [], []
    circular.append(circular)
    for _ in range(200_000):
        deep = [deep]
    for value in circular, deep:
        with pytest.raises(CandidError, match="nested too deeply"):
            method(value)
    with pytest.raises(CandidError, match="nested too deeply"):
        echo(net, "Maybe", NESTS)(1)
    assert method([[[]]]) == [[[]]]


TERA = "80 80 80 80 80 20"


@pytest.mark.parametrize(
    ("types", "reply"),
    [
        ("nat", "00 01 71 00"),
        ("nat", "00 01 7d 80"),
        ("text", "00 01 71 01 ff"),
        ("principal", "00 01 68 01 1e" + "00" * 30),
        ("variant { a }", "01 6b01 617f 01 00 05"),
        ("", TERA),
        ("", f"01 6d7f 01 00 {TERA}"),
        ("vec null", f"01 6d7f 01 00 {TERA}"),
        ("vec record {}", f"02 6d01 6c00 01 00 {TERA}"),
        ("blob", f"01 6d7b 01 00 {TERA}"),
        ("text", f"00 01 71 {TERA}"),
        ("reserved", "01 6c01 0000 01 00"),
        ("Nest", "01 6d00 01 00" + "01" * 200_000 + "00"),
        ("Maybe", "01 6e00 01 00" + "01" * 200_000 + "00"),
        ("", "01 6d00 01 00" + "01" * 200_000 + "00"),
    ],
    ids=lambda it: it[:30],
)
def test_a_reply_that_does_not_decode(net, types, reply):
    with pytest.raises(CandidError, match=r"^The reply to get: ") as caught:
        replying(net, b"DIDL" + bytes.fromhex(reply), types, NESTS)()
    assert len(str(caught.value)) < 1000


@pytest.mark.parametrize("name", ["prim", "construct", "reference"])
def test_replies_decode_where_candids_own_suite_says_they_do(net, name):
    path = SUITE / f"{name}.test.did"
    if not path.exists():
        pytest.skip(f"Candid's test suite is not in {SUITE}")
    text = re.sub(r"/\*.*?\*/|^\s*//[^\n]*", "", path.read_text(), flags=re.DOTALL | re.MULTILINE)
    definitions = " ".join(re.findall(r"^type .*;", text, re.MULTILINE))
    claim = r'^assert blob "([^"]*)"\s*(?:[=!]=\s*(?:blob )?"(?:\\.|[^"\\])*"\s*)?(!?):\s*'
    cases = re.findall(claim + r'\(([^"\n]*)\)\s*(?:"[^"]*")?;', text, re.MULTILINE)
    assert len(cases) > 20

    def decodes(blob, types):
        reply = re.sub(rb"\\(..)", lambda it: bytes([int(it[1], 16)]), blob.encode())
        method = replying(net, reply, types, definitions)
        try:
            method()
        except CandidError:
            return False
        return True

    assert [case for case in cases if decodes(case[0], case[2]) == bool(case[1])] == []


@pytest.mark.parametrize(
    "interface",
    [
        "'service : { f : (' + 'vec ' * N + 'nat) -> () }'",
        "'service : { f : (' + 'opt record {' * N + '}' * N + ') -> () }'",
        "''.join(f'type t{n} = t{n + 1};' for n in range(N)) + f'type t{N} = nat; service : t0'",
    ],
)
def test_an_interface_nested_without_end(interface):
    script = f"""if True:
        import cannery
        N = 100_000
        try:
            cannery.Network().canister("aaaaa-aa", candid={interface})
        except cannery.CandidError:
            print("refused")
    """
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60) == b"refused\n"
