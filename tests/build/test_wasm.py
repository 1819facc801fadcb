import pytest
import wasmtime

from cannery.build.candid import extract_candid
from cannery.build.wasm import has_metadata, with_metadata, without_debug_sections
from cannery.errors import BuildError

pytestmark = pytest.mark.usefixtures("private_cache")


def wasm(fields):
    return bytes(wasmtime.wat2wasm(f"(module {fields})"))


def exporting_candid(body):
    return wasm(f"""
        (import "ic0" "msg_reply" (func $reply))
        (memory (export "memory") 1)
        (data (i32.const 16) "service : {{}}")
        (data (i32.const 65535) "x")
        (func (export "get_candid_pointer") (result i32) {body})
    """)


@pytest.mark.parametrize("size", [0, 100, 127, 128, 20_000])
def test_metadata_is_the_section_that_the_reference_assembler_writes(size):
    old = wasm('(func) (@custom "icp:private note" "old")')
    new = with_metadata(old, "note", "x" * size, "public")

    assert new == wasm(f'(func) (@custom "icp:public note" "{"x" * size}")')
    assert has_metadata(new, "note")
    assert not has_metadata(new, "other")


def test_shrinking_keeps_names_and_metadata():
    kept = '(func $named) (@custom "icp:public note" "x")'
    assert without_debug_sections(wasm(f'{kept} (@custom ".debug_info" "y")')) == wasm(kept)


def test_a_truncated_module_is_refused():
    with pytest.raises(BuildError, match="damaged"):
        has_metadata(wasm("(func)")[:-1], "note")


def test_candid_is_extracted_once_for_each_module(monkeypatch):
    module = exporting_candid("i32.const 16")
    assert extract_candid(module) == "service : {}"

    monkeypatch.delattr(wasmtime, "Engine")

    assert extract_candid(module) == "service : {}"


def test_a_module_without_the_export_has_no_candid():
    assert extract_candid(wasm("(func)")) is None


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("(loop (br 0)) i32.const 16", "fuel"),
        ("call $reply i32.const 16", "msg_reply"),
        ("unreachable", "unreachable"),
        ("i32.const 70000", "did not return an address"),
        ("i32.const 65535", "has no end"),
    ],
)
def test_an_export_that_misbehaves_fails_the_build(body, reason):
    with pytest.raises(BuildError, match=reason):
        extract_candid(exporting_candid(body))
