"""What a new user does first, on the real Rust template."""

import os
import re
import subprocess
import sys

from cannery_emulator import control


def test_deploy_and_call(cli, template_project, cargo_env):
    # The shared project has filled the target folder, so this one compiles only its own crate.
    cli.env |= {**cargo_env, "CANNERY_PORT": "0"}
    cli("init", "hello")
    cli.cwd /= "hello"
    try:
        assert cli("deploy").stdout.endswith(": installed\n")
        inserted = cli("call", "hello", "insert", '("a", 1)')
        assert inserted.stdout == "()\n"
        assert re.fullmatch(r"[\d,]+ instructions, [\d,]+ cycles, [\d,.]+ ms\n", inserted.stderr)
        assert cli("call", "hello", "lookup", '("a")').stdout == "(opt (1 : nat64))\n"

        assert cli("deploy").stdout.endswith(": unchanged\n")
        assert cli("deploy", "--mode", "upgrade").stdout.endswith(": upgraded\n")
        assert cli("call", "hello", "lookup", '("a")').stdout == "(opt (1 : nat64))\n"
    finally:
        control.stop(cli.cwd / ".cannery" / "network")


def test_the_templates_own_tests_pass(cli, template_project, cargo_env):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    env = {**os.environ, **cli.env, **cargo_env}
    done = subprocess.run(
        command, cwd=template_project, env=env, capture_output=True, text=True, check=False
    )
    assert "4 passed" in done.stdout, done.stdout + done.stderr
