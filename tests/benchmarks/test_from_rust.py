"""Messages sent from Rust, by `native/crates/network/examples/messages.rs`."""

import json
import subprocess
from pathlib import Path

HERE = Path(__file__).parent


def test_messages(figure):
    # With the whole workspace, it shares what `make test` has built.
    build = ["cargo", "build", "--locked", "--workspace", "--examples", "--message-format", "json"]
    built = subprocess.check_output(build, cwd=HERE.parents[1] / "native", text=True)
    artifacts = (json.loads(line).get("executable") or "" for line in built.splitlines())
    program = next(it for it in artifacts if it.endswith("messages"))

    medians = json.loads(subprocess.check_output([program, HERE / "counter.wat"]))

    assert medians.keys() == {"traced", "untraced"}
    for tracing, times in medians.items():
        figure(f"an update from Rust, {tracing}", times["update"] / 1000, "µs", "under 3")
        call = (times["relayed"] - times["update"]) / 1000
        figure(f"a call and reply, beyond that update, {tracing}", call, "µs", "under 10")
