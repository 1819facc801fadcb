"""Real runs of pytest, which finds the plugin by its entry point."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.tally import tally
from support.wat import canister, hook
from testing.canisters import COUNTER
from testing.conftest import QUICK

ISOLATION = """
    import pytest
    from hypothesis import given, settings
    from cannery import Principal, UsageError
    from cannery.testing import values

    @pytest.mark.parametrize("again", range(3))
    def test_each_test_starts_alike(net, canisters, again):
        assert canisters.counter.get() == 5
        canisters.counter.add(1)
        assert net.time_ns < 1_767_225_601 * 10**9
        net.advance(60)

    seen = set()

    @settings(deadline=None, max_examples=40)
    @given(amount=values("nat8"))
    def test_each_example_starts_alike(canisters, alice, amount):
        canisters.counter.add(amount)
        assert canisters.counter.get() == 5 + amount
        seen.add(amount)

    class TestInAClass:
        @pytest.mark.parametrize("first", [1, 2])
        @settings(deadline=None, max_examples=10)
        @given(amount=values("nat8"))
        def test_so_does_a_methods(self, canisters, first, amount):
            canisters.counter.add(first)
            assert canisters.counter.get() == 5 + first

    def test_it_is_deployed_as_by_deploy(net, canisters):
        assert list(canisters) == ["counter", "other-one"]
        counter, other = canisters.counter.id, canisters["other-one"].id
        settings = net.management.canister_status({"canister_id": counter})["settings"]
        assert settings["freezing_threshold"] == 7 * 86_400
        assert set(settings["controllers"]) == {other, Principal.named("default")}
        assert {it["name"]: it["value"] for it in settings["environment_variables"]} == {
            "MODE": "test",
            "PUBLIC_CANISTER_ID:counter": str(counter),
            "PUBLIC_CANISTER_ID:other-one": str(other),
        }
        with pytest.raises(UsageError, match="Did you mean 'counter'"):
            canisters.countr

    def test_net_alone_is_empty_and_deploys_by_name(net, alice, bob, carol):
        with pytest.raises(UsageError, match="no canister"):
            net.balance("lxzze-o7777-77777-aaaaa-cai")
        assert str(net.deploy("counter", 9).id) == "lxzze-o7777-77777-aaaaa-cai"
        assert [alice, bob, carol] == [Principal.named(it) for it in ("alice", "bob", "carol")]
"""


def test_tests_and_examples_start_from_the_project_as_deployed(project, write, run_pytest):
    write("test_a.py", f"{ISOLATION}\n    def test_examples_ran():\n        assert len(seen) > 20")

    assert "9 passed" in run_pytest("-W", "error")
    assert project() == 1


def test_workers_share_one_build(project, write, run_pytest, tmp_path):
    write("tests/test_a.py", ISOLATION)

    output = run_pytest("-n", "2", "-vv", "--cannery-seed=random")

    assert "8 passed" in output
    assert all(re.search(rf"\[gw{it}\].*PASSED.*starts_alike", output) for it in "01")
    assert project() == 1
    assert not (tmp_path / ".cannery/ids.json").exists()


def test_a_test_sees_the_work_of_its_own_fixtures_only(project, write, run_pytest):
    write(
        "conftest.py",
        """
        import pytest

        @pytest.fixture(scope="session")
        def late(net):
            return net.deploy("counter", 70)
        """,
    )
    write(
        "test_a.py",
        """
        import pytest

        made = []

        @pytest.fixture(scope="module")
        def ten(canisters):
            made.append("ten")
            canisters.counter.add(10)
            yield
            assert canisters.counter.get() == 15

        @pytest.fixture(scope="module")
        def hundred(canisters):
            canisters.counter.add(100)

        @pytest.fixture(scope="module", params=[1, 2])
        def some(canisters, request):
            canisters.counter.add(request.param)
            return request.param

        @pytest.fixture(scope="module")
        def broken(canisters):
            canisters.counter.add(50)
            pytest.skip()

        def test_1(canisters, ten): assert canisters.counter.get() == 15
        def test_2(canisters): assert canisters.counter.get() == 5
        def test_3(canisters, broken): assert False
        def test_4(canisters, hundred): assert canisters.counter.get() == 105
        def test_5(canisters, ten): assert (canisters.counter.get(), made) == (15, ["ten"])
        def test_6(canisters, ten, hundred): assert canisters.counter.get() == 115
        def test_7(canisters, hundred): assert canisters.counter.get() == 105
        def test_8(canisters, ten, late): assert (canisters.counter.get(), late.get()) == (15, 70)
        def test_9(canisters, some): assert canisters.counter.get() == 5 + some
        """,
    )
    write(
        "test_b.py",
        """
        import pytest
        from cannery import Subnet

        def test_1(canisters, late): assert (canisters.counter.get(), late.get()) == (5, 70)

        @pytest.mark.cannery(subnets=[Subnet(), Subnet(nodes=34)])
        def test_2(net, canisters): assert (len(net.subnets), canisters.counter.get()) == (2, 5)

        def test_3(net, late): assert (len(net.subnets), late.get()) == (1, 70)
        """,
    )
    write("nested/counter.wasm", COUNTER)
    write(
        "nested/icp.yaml",
        """
        canisters:
          - {name: inner, init_args: (1), build: {steps: [{type: pre-built, path: counter.wasm}]}}
        """,
    )
    write("nested/test_c.py", "def test_1(canisters): assert list(canisters) == ['inner']")

    assert "13 passed, 1 skipped" in run_pytest("--strict-markers")
    assert project() == 1


def test_a_failure_has_its_seed_calls_and_logs(project, write, run_pytest):
    write(
        "test_a.py",
        """
        from hypothesis import given, settings
        from cannery.testing import Machine, values

        def test_plain(net, canisters, bob):
            with net.rollback(), net.caller(bob):
                canisters["other-one"].add(3)
                canisters["other-one"].get()
                assert False

        @settings(deadline=None)
        @given(amount=values("nat8"))
        def test_shrunk(canisters, amount):
            canisters.counter.add(amount)
            assert canisters.counter.get() < 45

        def test_machine(canisters):
            Machine(canisters.counter, methods=["fail"]).run()
        """,
    )

    output = run_pytest("--cannery-seed=7", status=1)

    plain, shrunk, machine = re.findall(r"- Cannery -+\n(.*?)\n[_=-]{3}", output, re.DOTALL)
    assert plain.splitlines() == [
        "Seed 7. Repeat with --cannery-seed=7.",
        "Last calls:",
        "  bob: other-one.add(3 : nat8) -> ()",
        r"    printed odd \x1b[2J",
        "  bob: other-one.get() -> (3 : nat64)",
        "Log of other-one:",
        r"  0: odd \x1b[2J",
    ]
    assert re.findall(r"counter\.add\((\d+)", shrunk) == ["40"]
    assert "default: counter.fail() -> rejected IC0503" in machine
    assert "0: [TRAP]: odd" in machine
    assert "The shortest steps, with seed 7" in output
    assert "\x1b" not in output


def test_a_failure_leaves_out_the_kits_own_calls_and_code(project, write, run_pytest):
    write(
        "test_a.py",
        """
        from cannery.testing import Machine, explore

        def test_machine(net, canisters):
            machine, start = Machine(canisters.counter, methods=["add"]), net.time_ns
            machine.invariant(lambda: net.time_ns < start + 10**9)
            machine.run()

        def test_explore(net, canisters):
            counter = canisters.counter
            counter.get()
            explore(net, lambda: counter.add.submit(1), invariant=lambda: counter.get() == 5)

        def test_reject(net, canisters, alice):
            with net.caller(alice):
                net.management.stop_canister({"canister_id": canisters.counter})
        """,
    )

    output = run_pytest(status=1)

    machine, search, reject = re.findall(r"- Cannery -+\n(.*?)\n[_=-]{3}", output, re.DOTALL)
    assert "canister_status" not in machine
    assert search.splitlines()[1:] == ["Last calls:", "  default: counter.get() -> (5 : nat64)"]
    assert "alice: management.stop_canister(record { canister_id = counter })" in reject
    assert re.findall(r"^(\S+\.py):\d+:", output, re.MULTILINE) == ["test_a.py"] * 3
    assert "call.py" in run_pytest("--full-trace", "-k", "reject", status=1)


def test_a_canister_by_name_has_the_projects_arguments(write, run_pytest):
    starts = "(call $msg_arg_data_copy (i32.const 0) (i32.const 7) (i32.const 1))"
    logs = "(call $debug_print (i32.const 0) (i32.const 1))"
    hooks = (hook(it, starts, logs) for it in ("init", "post_upgrade"))
    write("app.wasm", canister(*hooks, candid="service : (nat8) -> { f : () -> () }"))
    write(
        "icp.yaml",
        """
        canisters:
          - name: app
            init_args: "(1)"
            upgrade_args: "(2)"
            build: {steps: [{type: pre-built, path: app.wasm}]}
        """,
    )
    write(
        "test_a.py",
        """
        from cannery import Network
        from cannery.testing import Machine, rehearse_upgrade

        def given(net, app):
            return [it.content[0] for it in net.logs(app)]

        def test_on_any_network(net):
            for network in net, Network():
                app = network.deploy("app")
                network.upgrade(app, "app")
                network.upgrade(app, "app", 3)
                assert given(network, app) == [1, 2, 3]
                assert not rehearse_upgrade(network, app, "app").problems

        def test_in_a_machine(net, canisters):
            for app in canisters.app, net.deploy("app"):
                machine, seen = Machine(app, allow_traps=True, time=False), set()
                machine.invariant(lambda: seen.add(tuple(given(net, app)[:2])))
                machine.run(runs=10)
                assert seen == {(1,), (1, 2)}
        """,
    )

    assert "2 passed" in run_pytest()


def test_the_other_tools_know_the_project_and_the_users(project, write, run_pytest):
    write(
        "test_a.py",
        """
        import pytest
        from cannery.testing import Counterexample, explore, rehearse_upgrade

        def story(net, counter, user):
            add = net.canister(counter, caller=user).add
            with pytest.raises(Counterexample) as found:
                explore(net, lambda: add.submit(1), invariant=lambda _: False)
            return str(found.value)

        def test_a_story_has_their_names(net, canisters, bob):
            assert "bob calls other-one.add(1" in story(net, canisters["other-one"], bob)

        @pytest.mark.parametrize("count", [3, 1])
        def test_no_name_is_left_from_another_test(net, alice, count):
            counters = [net.deploy("counter", 0) for _ in range(count)]
            name = "counter" if count == 1 else counters[0].id
            assert f"alice calls {name}.add(1" in story(net, counters[0], alice)

        def test_a_rehearsal_uses_the_runs_build(net, canisters, monkeypatch, tmp_path):
            monkeypatch.chdir(tmp_path)
            assert not rehearse_upgrade(net, canisters.counter, "counter", 5).failure
        """,
    )

    assert "4 passed" in run_pytest()
    assert project() == 1


def test_the_seed_decides_the_examples_and_the_network(write, run_pytest):
    write(
        "test_a.py",
        """
        from hypothesis import given, settings
        from cannery.testing import values

        @settings(max_examples=10, deadline=None)
        @given(number=values("float64"))
        def test_it(net, number):
            print("drew", number, net.state_hash())
        """,
    )

    def drawn(option):
        return re.findall(r"drew (\S+) (\w+)", run_pytest("-s", *option))

    with ThreadPoolExecutor() as pool:
        first, again, other = pool.map(drawn, ([], ["--cannery-seed=0"], ["--cannery-seed=1"]))

    assert first == again
    for ours, theirs in zip(zip(*first, strict=True), zip(*other, strict=True), strict=True):
        assert ours != theirs


def test_it_is_inert_where_it_is_not_used(write, run_pytest):
    write(
        "test_a.py",
        """
        import sys, pytest

        @pytest.fixture
        def net():
            return "a fishing net"

        def test_it(net):
            assert "cannery.testing.plugin" in sys.modules
            assert not {"cannery_emulator", "hypothesis", "pydantic"} & set(sys.modules)
            raise OSError(net)
        """,
    )

    output = run_pytest(status=1)

    assert "OSError: a fishing net" in output
    assert "Cannery" not in output


def test_misuse_names_its_cause(write, run_pytest):
    write(
        "test_a.py",
        """
        import pytest

        def test_no_project(canisters): ...

        @pytest.mark.cannery(timing="soon")
        def test_bad_option(net): ...

        @pytest.mark.cannery(state_dir="here")
        def test_stored(net): ...

        def test_the_next_is_unharmed(net): net.tick()
        """,
    )
    write(
        "test_b.py",
        """
        import pytest

        @pytest.fixture(scope="session")
        def net(): ...

        def test_replaced(canisters): ...

        def test_another_net(net): assert False
        """,
    )

    output = run_pytest(status=1)

    assert "1 failed, 1 passed, 4 errors" in output
    assert "Seed" not in output.partition("= FAILURES =")[2]
    for cause in ("no icp.yaml", "not 'soon'", "cannot have a `state_dir`", "has replaced"):
        assert cause in output


def test_the_command_builds_once_and_runs_from_any_folder(project, write, cli):
    write("tests/test_a.py", "def test_good(canisters): ...\ndef test_bad(canisters): assert 0")
    folder = write("src/empty", "").parent

    done = cli("test", "--json", "--seed", "3", "-q", cwd=folder, status=1)

    assert json.loads(done.stdout)["tests"] == [
        {"name": "tests.test_a.test_good", "outcome": "passed"},
        {"name": "tests.test_a.test_bad", "outcome": "failed"},
    ]
    assert "Seed 3." in done.stderr
    assert project() == 1
    assert "1 passed" in cli("test", "../tests/test_a.py", "-k", "good", cwd=folder).stdout


def test_the_command_tells_misuse_from_a_failed_build(project, cli, tmp_path):
    assert "not 'lucky'" in cli("test", "--seed", "lucky", status=2).stderr

    (tmp_path / "counter.wasm").unlink()
    done = cli("test", status=1)
    assert "Cannot build counter" in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("manifest", ["icp.yaml", "dfx.json"])
def test_a_front_end_that_cannery_cannot_build_is_left_out(write, cli, manifest):
    write("kv.wasm", tally())
    write("kv.did", "service : { total : () -> (nat64) query }")
    canisters = {
        "icp.yaml": [
            {"name": "kv", "build": {"steps": [{"type": "pre-built", "path": "kv.wasm"}]}},
            {"name": "site", "recipe": {"type": "@dfinity/asset-canister@v2.1.0"}},
        ],
        "dfx.json": {
            "kv": {"type": "custom", "wasm": "kv.wasm", "candid": "kv.did"},
            "site": {"type": "assets", "dependencies": ["kv"]},
        },
    }
    write(manifest, json.dumps({"canisters": canisters[manifest]}))
    write(
        "test_a.py",
        """
        import pytest
        from cannery import UsageError

        def test_it(canisters):
            assert (list(canisters), canisters.kv.total()) == (["kv"], 0)
            with pytest.raises(UsageError, match="site is left out.*Cannery cannot"):
                canisters.site
        """,
    )
    cli.env |= QUICK

    assert "site is left out" in cli("test").stdout
    assert "site is left out" in cli("fuzz", "kv", "--method", "total", "--runs", 1).stderr
    assert "site is left out" in cli("bindings").stderr


def test_a_dfx_project_has_the_ids_that_its_builds_were_told(write, run_pytest):
    write("kv.wasm", tally(candid=None))
    write("kv.did", "service : { total : () -> (nat64) query }")
    fields = {"type": "custom", "wasm": "kv.wasm", "candid": "kv.did", "post_install": "false"}
    write(
        "dfx.json",
        json.dumps({"canisters": {"kv": fields | {"build": "printf $CANISTER_ID > id"}}}),
    )
    write(
        "test_a.py",
        """
        from pathlib import Path

        def test_it(net, canisters):
            assert str(canisters.kv.id) == Path("id").read_text()
            assert canisters.kv.total() == net.deploy("kv").total() == 0
    """,
    )

    output = run_pytest()

    assert "1 passed" in output
    assert "hooks of kv are not run" in output
