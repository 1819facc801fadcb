import os

import pytest

from cannery import JobError, UsageError, flow
from cannery.flow import Runtime, apply, blob, identify, ref, select, shallow, strict, tree
from support.procedures import ADD, FIRST, SIZE, procedure

LONG = bytes(range(251)) * 5


def test_the_example_of_the_manual():
    assert Runtime().eval(strict(select(tree([blob(b"a"), blob(b"b")]), 1))).read() == b"b"


def test_a_handle_is_blake3_and_size():
    # From BLAKE3's published test vectors, whose input repeats the bytes 0 to 250.
    digest = "42214739f095a406f3fc83deb889744ac00df831c10daa55189b5d121c855af7"
    assert blob(LONG[:1024]).handle == digest[:48] + (1024).to_bytes(6, "little").hex() + "0000"


def test_a_blob_of_thirty_bytes_needs_no_store():
    small, large = (flow.named(blob(LONG[:size]).handle) for size in (30, 31))
    assert Runtime(store=False).eval(small).read() == LONG[:30]
    with pytest.raises(JobError, match="is not to be had"):
        Runtime(store=False).eval(large)


def test_values_differ_by_kind_and_are_equal_by_content():
    data = tree([LONG, 7])
    thunk = identify(data)
    kinds = [data, ref(data), thunk, strict(thunk), shallow(thunk), blob(LONG), ref(LONG)]
    assert [it.kind for it in kinds] == [
        *("tree", "tree_ref", "thunk", "encode", "encode", "blob", "blob_ref")
    ]
    assert len(set(kinds)) == len(kinds)
    assert data == tree([blob(bytearray(LONG)), blob(b"\7" + bytes(7))])
    assert identify(ref(data)) == thunk
    assert blob("é") == blob(b"\xc3\xa9")
    assert (ref(data).size, ref(LONG).size, int(data[-1])) == (2, len(LONG), 7)


def test_strict_evaluates_all_and_shallow_the_least(runtime):
    broken = select(tree([]), 0)
    lazy = apply(FIRST, [apply(ADD, 1, 2), [ref(LONG)], shallow(apply(ADD, 3, 4))])
    assert runtime.eval(strict(lazy)) == tree([3, [LONG], 7])

    assert runtime.eval(shallow(apply(FIRST, [broken, LONG]))) == ref([broken, LONG])
    assert runtime.eval(select(apply(FIRST, [broken, LONG]), 1)).read() == LONG


def test_a_shallow_result_can_be_used_later():
    result = Runtime(store=False).eval(shallow(select([LONG, b"x"], 0, 1)))
    assert Runtime(store=False).eval(select(result, 0)).read() == LONG


def test_encodes_are_replaced_within_objects_but_not_within_refs(runtime):
    inner = [strict(select(tree([]), 0))]
    assert int(runtime.eval(apply(SIZE, ref(inner)))) == 1
    with pytest.raises(JobError, match="out of range"):
        runtime.eval(apply(SIZE, inner))


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        (select(LONG, 3, 100), LONG[3:100]),
        (select(LONG, 250), b"\xfa"),
        (select(b"abc", 3, 3), b""),
        (select([1, 2, 3], 1, 3), [2, 3]),
        (select(select([[1, 2]], 0), 1), 2),
        (select(strict([identify(5)]), 0), 5),
    ],
)
def test_selections(runtime, selection, expected):
    assert runtime.eval(selection) == tree([expected])[0]


def test_a_procedure_can_be_the_result_of_a_thunk_or_be_wasm64(runtime):
    wide = procedure("wide", "(call $of_number (i64.mul (num 0) (num 1)))", width=64)
    assert int(runtime.eval(apply(strict(select([ADD, wide], 1)), 6, 7))) == 42


def test_a_long_chain_of_values_needs_no_stack():
    value = blob(0)
    for _ in range(200_000):
        value = select([value], 0)
    assert int(Runtime(store=False, depth=10**6).eval(value)) == 0


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: blob(1.5), "bytes, text or a number"),
        (lambda: blob(-1), "from 0 to 2"),
        (lambda: blob(True), "not bool"),
        (lambda: blob("\ud800"), "UTF-8"),
        (lambda: tree(b"ab"), "a list of values"),
        (lambda: tree({"a", "b"}), "a list of values"),
        (lambda: apply(ADD, instructions=4e10), "`instructions`"),
        (lambda: tree([None]), "not NoneType"),
        (lambda: select([1], -1), "index of a selection"),
        (lambda: apply(ADD, memory="1GiB"), "`memory`"),
        (lambda: flow.named("abc"), "64 hex digits"),
        (lambda: flow.named("ff" * 32), "No value has the handle"),
        (lambda: flow.chunks("nowhere.txt"), "Cannot read nowhere.txt: No such file"),
        (lambda: flow.chunks("."), "not a regular file"),
        (lambda: ref(LONG).read(), "is a Ref"),
        (lambda: ref([1])[0], "is a Ref"),
        (lambda: tree([1]).read(), "is a tree, not a blob"),
        (lambda: identify(1).size, "yet to be evaluated"),
        (lambda: int(blob(b"abc")), "not a number of 8 bytes"),
        (lambda: Runtime(workers=0), "`workers`"),
        (lambda: Runtime(store=5), "`store`"),
        (lambda: Runtime(on="127.0.0.1:1"), "ray://HOST:PORT"),
        (lambda: Runtime().tree_of("saved"), "takes a `Checkpoint`"),
    ],
)
def test_misuse(misuse, message):
    with pytest.raises(UsageError, match=message):
        misuse()


def test_a_pipe_has_no_chunks(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UsageError, match="not a regular file"):
        flow.chunks(tmp_path / "pipe")


def test_a_list_within_itself_is_refused():
    endless = []
    endless.append(endless)
    with pytest.raises(UsageError, match="nest at most"):
        tree(endless)
