"""A lesson as an ordinary project, which `cannery deploy` and the other commands work on."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path

import yaml

from cannery.build.canister import build_canister
from cannery.build.script import OUTPUT_VARIABLE
from cannery.project.manifest import load_project
from cannery.workshop.course import PLACEHOLDER
from cannery.workshop.lesson import Language, Lesson
from cannery_emulator.paths import cache_dir

CODE: dict[Language, str] = {"python": "main.py", "rust": "src/lib.rs"}

_IGNORED = ".cannery/\n.cargo/\n.icp/cache/\n__pycache__/\ntarget/\n"


def project_files(
    cargo_files: Mapping[str, str], lesson: Lesson, language: Language, code: str, *, tag: str
) -> dict[str, bytes]:
    """Rust projects share a target folder, so that the dependencies are compiled once.

    There cargo knows a package by its name alone, and `tag` keeps it from taking one copy of a
    lesson for another.
    """
    files = {CODE[language]: code, "README.md": f"{lesson.text(language)}\n"}
    if language == "rust":
        package = f"{lesson.name}-{tag}"
        files |= {name: it.replace(PLACEHOLDER, package) for name, it in cargo_files.items()}
        target = json.dumps(str(cache_dir() / "workshop" / "target"), ensure_ascii=False)
        files[".cargo/config.toml"] = f"[build]\ntarget-dir = {target}\n"
        recipe = {"type": "@dfinity/rust@v3.0.0", "configuration": {"package": package}}
        own: dict[str, object] = {"name": lesson.canister, "recipe": recipe}
    else:
        own = _python_canister(lesson.canister, CODE[language])
    manifest = {
        "canisters": [own, *(_python_canister(it, f"{it}.py") for it in lesson.given_canisters)],
        # Any free port, since the last lesson's network may still be running.
        "networks": [{"name": "local", "mode": "managed", "gateway": {"port": 0}}],
    }
    files |= {"icp.yaml": yaml.safe_dump(manifest, sort_keys=False), ".gitignore": _IGNORED}
    return {**lesson.given_files, **{path: text.encode() for path, text in files.items()}}


def build_in(folder: Path, canister: str) -> bytes:
    project = load_project(folder)
    return build_canister(project, project.canister(canister)).read_bytes()


def introducing(ids: Mapping[str, object]) -> dict[str, object]:
    """The settings by which a canister knows the others, as `cannery deploy` gives them."""
    variables = [{"name": f"PUBLIC_CANISTER_ID:{name}", "value": str(ids[name])} for name in ids]
    return {"environment_variables": variables}


def _python_canister(name: str, file: str) -> dict[str, object]:
    command = f'cannery compile ./{shlex.quote(file)} -o "${OUTPUT_VARIABLE}"'
    return {"name": name, "build": {"steps": [{"type": "script", "commands": [command]}]}}
