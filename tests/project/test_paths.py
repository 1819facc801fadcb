import pytest

from cannery_emulator.paths import cache_dir, config_dir


@pytest.mark.parametrize(("folder", "kind"), [(cache_dir, "CACHE"), (config_dir, "CONFIG")])
def test_our_variable_comes_before_xdg_and_xdg_before_home(folder, kind, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / "xdg"))
    monkeypatch.setenv(f"CANNERY_{kind}_DIR", str(tmp_path / "ours"))
    assert folder() == tmp_path / "ours"

    monkeypatch.delenv(f"CANNERY_{kind}_DIR")
    assert folder() == tmp_path / "xdg/cannery"

    monkeypatch.setenv(f"XDG_{kind}_HOME", "relative")
    assert folder().is_relative_to(tmp_path / "home")
