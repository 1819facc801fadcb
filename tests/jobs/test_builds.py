import pytest

from cannery import BuildError, Network
from cannery.compiler.canister import compile_canister
from cannery.compiler.guest_build import GuestBuild
from cannery.flow import Runtime

MAIN = """
    from cannery.cdk import query
    from words import WORD

    print("building", WORD)

    @query
    def word() -> str:
        return WORD
"""


@pytest.fixture
def builds(monkeypatch):
    """Has an entry for each time that top-level code runs."""
    runs, run = [], GuestBuild.run
    monkeypatch.setattr(GuestBuild, "run", lambda *given: runs.append(1) or run(*given))
    return runs


def test_a_canister_is_built_once_for_each_content_of_the_files_that_it_reads(
    write, builds, capsys
):
    def build(folder, word, unrelated=""):
        write(f"{folder}/words.py", f"WORD = {word!r}")
        write(f"{folder}/unrelated.py", unrelated)
        module = compile_canister(write(f"{folder}/main.py", MAIN))
        assert capsys.readouterr().err == f"building {word}\n"
        return module

    first = build("one", "old")
    assert build("elsewhere", "old", "edited = True") == first
    assert len(builds) == 1

    assert Network().deploy(build("one", "new")).word() == "new"
    assert build("one", "old") == first
    assert len(builds) == 2

    Runtime().collect(10**6)
    assert build("one", "old") == first
    assert len(builds) == 3


def test_a_missing_module_is_found_once_it_is_there(write, builds):
    main = write("main.py", MAIN)
    for _ in range(2):
        with pytest.raises(BuildError, match=r"main.py:2: There is no module `words`"):
            compile_canister(main)
    write("words.py", "WORD = 'here'")
    assert Network().deploy(main).word() == "here"
    assert len(builds) == 2


def test_a_flood_of_printing_is_cut_short(write, capsys):
    write("words.py", "WORD = 'a'\nfor _ in range(5): print('x' * 500_000)")
    compile_canister(write("main.py", MAIN))
    *lines, last = capsys.readouterr().err.splitlines()
    assert 10**6 < sum(map(len, lines)) <= 2**20
    assert last.endswith("is left out.")


def test_a_build_does_without_a_store(write, monkeypatch):
    monkeypatch.setenv("CANNERY_JOBS_DIR", str(write("words.py", "WORD = 'a'") / "below a file"))
    assert Network().deploy(write("main.py", MAIN)).word() == "a"
