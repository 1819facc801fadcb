"""`cannery bindings`, judged by mypy and by running the programs that it accepts."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import Cli
from support.tally import tally

ROOT = Path(__file__).parents[2]

SHOP = r"""
type Account = record { owner : principal; subaccount : opt blob };
type Tree = variant { leaf : int; node : record { left : Tree; right : Tree } };
type List = opt record { nat; List };
type Onion = opt Onion;
type Byte = nat8;
type Shop = record { Shop : text; str : text; "from" : nat; "a b" : bool; __x : nat };
type None = variant { "class"; Account : Account };
service : {
  pay : (Account, nat, opt text) -> (variant { Ok : nat; Err : variant { Poor : nat; Shut } });
  account : (Account) -> (Account) query;
  tree : (Tree) -> (Tree);
  chain : (List) -> (List);
  onion : (Onion) -> (Onion);
  maybe : (opt opt Account) -> (opt opt Account);
  list : (vec text) -> (vec text);
  owners : (vec Account) -> (vec Account);
  bytes : (vec Byte) -> (blob);
  Method : (Shop) -> (Shop);
  Principal : (None) -> (None);
  pair : (float32, func () -> ()) -> (float32, func () -> ());
  numbered : (record { 3 : nat; a : nat }) -> (record { 3 : nat; a : nat });
  nothing : (reserved, record {}) -> ();
  never : (empty) -> (variant {});
  id : (nat) -> (nat);
  "import" : (opt text) -> (opt text);
  "\"\"\"); raise SystemExit(9) #\n\\" : (record { "\"}); raise SystemExit(9) #\n" : nat }) -> ();
  "\u{fb01}\u{202e}\u{1f600}" : (variant { "\"]\n"; "" }) -> ();
}
"""

PRELUDE = """
from typing import Any, assert_type

from bindings.shop import Account, AccountArg, Shop, Tree
from cannery import Network, Principal, Some

class Echo:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *values: values[0] if len(values) == 1 else values

    def pay(self, account: Any, amount: int, memo: Any) -> Any:
        return {"Ok": amount} if amount else {"Err": "Shut"}

    def nothing(self, *values: Any) -> None: ...

net = Network()
shop = Shop(net.stand_in(Echo(), "shop.did"))
me = Principal.named("me")
"""

RIGHT = """
given: AccountArg = {"owner": shop}
account = assert_type(shop.account(given), Account)
assert account == {"owner": shop.id, "subaccount": None}
assert_type(account["owner"], Principal)
assert shop.owners(shop.owners([account, {"owner": "aaaaa-aa"}]))[0] == account

paid = shop.pay(account, 5)
assert "Ok" in paid and assert_type(paid["Ok"], int) == 5
refused = shop.pay.submit(account, 0, "memo").result()
if "Ok" not in refused:
    assert refused["Err"] == {"Shut": None}
assert_type(shop.account.call(account).instructions, int | None)

tree = assert_type(shop.tree({"node": {"left": {"leaf": 1}, "right": {"leaf": -2}}}), Tree)
assert "node" in tree and shop.tree(tree["node"]["right"]) == {"leaf": -2}
chain = shop.chain((1, (2, None)))
assert chain and shop.chain(chain[1]) == (2, None)
assert shop.onion(shop.onion(Some(Some(None)))) == Some(Some(None))
assert shop.maybe(shop.maybe(Some(account))) == Some(account) and shop.maybe() is None

assert assert_type(shop.list(("a", "b")), list[str]) == ["a", "b"]
assert assert_type(shop.bytes(b"x"), bytes) == b"x"
odd = shop.Method({"Shop": "s", "str": "t", "from": 1, "a b": True, "__x": 2})
assert assert_type(odd["from"], int) == 1 and assert_type(odd["str"], str) == "t"
assert shop.Principal(shop.Principal("class")) == {"class": None}
pair = assert_type(shop.pair(0.5, (me, "m")), tuple[float, tuple[Principal, str]])
assert pair == (0.5, (me, "m"))
assert shop.numbered({3: 1, "a": 2})[3] == 1
shop.nothing(object(), {})
assert assert_type(shop["id"](1), int) == 1 and assert_type(shop["import"](), str | None) is None

assert net.balance(shop) > 0 and Shop(net.fork().canister(shop, caller=me)).list([]) == []
print("ran")
"""

WRONG = {
    "shop.pya({'owner': me}, 1)": "attr-defined",
    "shop.pay({'owner': me})": "call-arg",
    "shop.pay({'owner': me}, '1')": "arg-type",
    "shop.pay.submit({'owner': me}, 1, 2)": "arg-type",
    "shop.pay({'owner': me}, arg2=1)": "call-arg",
    "shop.pay({'owner': me}, 1)['Ok']": "typeddict-item",
    "shop.account({})": "typeddict-item",
    "shop.account({'owner': 1})": "typeddict-item",
    "shop.account({'owner': me, 'sub': b''})": "typeddict-unknown-key",
    "shop.account.call({'owner': me}).result()['onwer']": "typeddict-item",
    "shop.tree({'node': {'left': {'leaf': 1}, 'right': {'leaf': 'x'}}})": "typeddict-item",
    "shop.chain((1, (2, 3)))": "arg-type",
    "shop.list('abc')": "arg-type",
    "shop.list([]).upper()": "attr-defined",
    "shop.bytes('x')": "arg-type",
    "shop.Principal('klass')": "arg-type",
    "shop['id']('1')": "arg-type",
    "shop['imprt']": "call-overload",
    "Shop(me)": "arg-type",
    "shop.never(None)": "arg-type",  # last, since nothing after it can be reached
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    """The folder, and mypy's errors as (file, line, code). One run checks everything."""
    folder = tmp_path_factory.mktemp("bindings")
    (folder / "shop.did").write_text(SHOP)
    (folder / "class.did").write_text('service : { "from" : (nat) -> () }')
    (folder / "3-empty.did").write_text("service : {}")
    (folder / "right.py").write_text(PRELUDE + RIGHT)
    (folder / "wrong.py").write_text(PRELUDE + "\n".join(WRONG))
    Cli(folder, {})("bindings", "shop.did", "class.did", "3-empty.did")
    env = {**os.environ, "MYPYPATH": f"{ROOT / 'sdk'}:{ROOT / 'emulator'}"}
    command = [sys.executable, "-m", "mypy", "--strict", "--warn-unreachable", "."]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
    errors = re.findall(r"^(\S+):(\d+): error: .*\[([\w-]+)\]$", done.stdout, re.MULTILINE)
    return folder, {(file, int(line), code) for file, line, code in errors}, done


def test_mypy_accepts_a_right_program_and_it_runs(checked):
    folder, errors, mypy = checked
    assert {file for file, _, _ in errors} == {"wrong.py"}, mypy.stdout + mypy.stderr

    command = [sys.executable, "right.py"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)

    assert (done.returncode, done.stdout) == (0, "ran\n"), done.stderr


@pytest.mark.parametrize(("place", "line"), list(enumerate(WRONG, PRELUDE.count("\n") + 1)))
def test_mypy_catches(checked, place, line):
    assert ("wrong.py", place, WRONG[line]) in checked[1], checked[2].stdout


def test_any_name_makes_a_module_that_can_be_imported(checked):
    written = sorted((checked[0] / "bindings").glob("[!_]*.py"))

    assert [it.stem for it in written] == ["canister_3_empty", "canister_class", "shop"]
    assert all(it.read_text().isascii() for it in written)


def test_a_project_gets_one_for_each_canister_with_candid(project):
    project.declare(**{"my-tally": {}, "bare": {}})
    project.module("bare", tally(candid=None))
    (inner := project.root / "inner").mkdir()

    done = project.cli("bindings", "--json", cwd=inner)

    path = project.root / "bindings" / "my_tally.py"
    expected = {"name": "my-tally", "class": "MyTally", "path": str(path)}
    assert json.loads(done.stdout) == {"bindings": [expected]}
    assert "class MyTally(Binding):" in path.read_text()
    assert "bare carries no Candid" in done.stderr
    assert "carries no Candid" in project.refuses("bindings", "bare", status=1)


def test_check_fails_when_the_interface_has_changed(project, write):
    write("a.did", "service : { get : () -> (nat) }")
    project.cli("bindings", "a.did", "-o", "out")
    project.cli("bindings", "a.did", "-o", "out", "--check")
    before = (project.root / "out" / "a.py").read_text()
    write("a.did", "service : { get : () -> (text) }")

    assert "out/a.py" in project.refuses("bindings", "a.did", "-o", "out", "--check", status=1)
    assert (project.root / "out" / "a.py").read_text() == before


def test_bad_input_writes_nothing(project, write):
    for name in "a-b", "a_b", "mine":
        write(f"{name}.did", "service : {}")
    write("broken.did", "service : { get : (Missing) -> () }")
    mine = write("bindings/mine.py", "precious = 1\n")

    assert "both be written" in project.refuses("bindings", "a-b.did", "a_b.did")
    assert "not Cannery's to replace" in project.refuses("bindings", "a-b.did", "mine.did")
    assert "broken.did" in project.refuses("bindings", "a-b.did", "broken.did")
    assert list(mine.parent.iterdir()) == [mine]
    assert mine.read_text() == "precious = 1\n"
