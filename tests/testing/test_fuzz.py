import json
from bisect import bisect
from concurrent.futures import ThreadPoolExecutor

import pytest

from cannery import Network, Principal
from testing.canisters import FLAWED


@pytest.fixture
def fuzz(cli, write):
    write("flawed.wasm", FLAWED)
    return lambda *line, **options: cli("fuzz", "flawed.wasm", "--steps", 9, *line, **options)


def test_it_finds_each_flaw_by_the_shortest_steps(fuzz, tmp_path):
    report = json.loads(
        fuzz("--json", "--runs", 80, "--max-instructions", 400_000, status=1).stdout
    )

    def told(step):
        return step["method"] + step["candid"] if step["step"] == "call" else step["step"]

    found = sorted((it["kind"], *map(told, it["steps"])) for it in report["findings"])
    spin = Network().deploy(FLAWED).spin
    least = bisect(range(2**16), 400_000, key=lambda it: spin.call(it).instructions)
    assert found == [
        ("cost", f"spin({least:_} : nat16)"),
        ("memory", "arm()", "hoard()"),
        ("trap", "arm()", "fire(1_000 : nat32)"),
        ("trap", "schedule()", "advance"),
    ]
    leak = report["findings"][-1]
    assert "65,536 bytes each time" in leak["message"]
    assert leak["repeats"] > 100
    assert {it["caller"] for it in leak["steps"]} == {str(Principal.named("default"))}
    assert [it.name for it in tmp_path.iterdir()] == ["flawed.wasm"]


def test_a_seed_repeats_a_run_with_no_findings(fuzz):
    sound = "--method", "spin", "--runs", 5, "--no-upgrades"
    with ThreadPoolExecutor() as pool:
        first, again, other = pool.map(lambda it: fuzz(*sound, "--seed", it).stdout, (1, 1, 2))

    assert first.startswith("No findings in ")
    assert first == again != other


def test_a_projects_canister_is_deployed_and_its_text_stays_text(project, cli):
    done = cli("fuzz", "counter", "--runs", 10, "--steps", 5, status=1)

    assert done.stdout.startswith("trap: fail trapped. IC0503")
    assert "odd \\x1b[2J" in done.stdout
    assert "\n  1. default: fail()\n\n1 finding in " in done.stdout


def test_an_outcall_fails_and_only_a_trap_on_that_is_a_finding(write, cli):
    write(
        "oracle.py",
        """
        from cannery.cdk import CallError, management, update

        @update
        async def careless() -> None:
            await management.http_request("https://localhost/", max_response_bytes=100)

        @update
        async def careful() -> None:
            try:
                await management.http_request("https://localhost/", max_response_bytes=100)
            except CallError:
                pass
        """,
    )

    done = cli("fuzz", "oracle.py", "--runs", 5, "--steps", 4, "--no-upgrades", status=1)

    assert done.stdout.startswith("trap: careless trapped.")
    assert "makes no HTTPS requests" in done.stdout
    assert "\n1 finding in " in done.stdout


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (["countr"], "Did you mean 'counter'"),
        (["bare.wat"], "no Candid"),
    ],
)
def test_misuse(project, write, cli, line, cause):
    write("bare.wat", "(module)")
    assert cause in cli("fuzz", *line, status=2).stderr
