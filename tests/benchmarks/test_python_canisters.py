"""Each group is named for its target. Instructions and cycles go in `extra_info`, and are shown."""

import itertools

import pytest

from cannery import Network
from cannery_emulator import control

ON_THE_HEAP = """
    from cannery.cdk import nat64, query, update

    store: dict[str, int] = {}

    @update
    def insert(key: str, value: nat64) -> None:
        store[key] = value

    @query
    def lookup(key: str) -> nat64 | None:
        return store.get(key)
"""

insert = pytest.mark.benchmark(group="insert: Python's dict at most 10x the Rust template")
edit = pytest.mark.benchmark(group="an edit to a redeployed Python canister: under 2 s")


@pytest.fixture
def time_insert(benchmark, capsys, request):
    def time_insert(module):
        with Network() as net:
            kv = net.deploy(module)
            for number in range(100):  # which also lets CPython specialise its bytecode
                kv.insert(f"key {number}", number)
            call = kv.insert.call("key 50", 1)
            benchmark.extra_info.update(instructions=call.instructions, cycles=call.cycles)
            with capsys.disabled():
                costs = f"{call.instructions:,} instructions, {call.cycles:,} cycles"
                print(f"\n{request.node.name}: {costs}")
            benchmark(kv.insert, "key 50", 2)
            assert kv.lookup("key 50") == 2

    return time_insert


@pytest.fixture
def project(cli):
    cli("init", "app", "--template", "python")
    cli.cwd /= "app"
    return cli.cwd


def add_method(main, number):
    with main.open("a") as file:
        file.write(f"\n@query\ndef method_{number}() -> int:\n    return {number}\n")


@insert
def test_insert_rust_template(time_insert, template_project):
    time_insert(template_project / ".cannery/artifacts/hello.wasm")


@insert
def test_insert_python_dict(time_insert, write):
    time_insert(write("main.py", ON_THE_HEAP))


@insert
def test_insert_python_template(time_insert, project):
    time_insert(project / "main.py")


@edit
def test_edit_and_upgrade_in_process(benchmark, project):
    main, numbers = project / "main.py", itertools.count()
    with Network() as net:
        kv = net.deploy(main)

        def redeploy():
            add_method(main, number := next(numbers))
            net.upgrade(kv, main)
            assert kv[f"method_{number}"]() == number

        benchmark.pedantic(redeploy, rounds=5)


@edit
def test_edit_and_cannery_deploy(benchmark, project, cli):
    numbers = itertools.count()

    def redeploy():
        add_method(project / "main.py", next(numbers))
        assert cli("deploy").stdout.endswith(": upgraded\n")

    cli.env["CANNERY_PORT"] = "0"
    try:
        cli("deploy")
        benchmark.pedantic(redeploy, rounds=5)
    finally:
        control.stop(project / ".cannery" / "network")
