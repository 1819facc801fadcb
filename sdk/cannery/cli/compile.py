"""`cannery compile`."""

from pathlib import Path
from typing import Annotated

import typer

from cannery.cli.output import JsonOption, report


def compile_python(
    main: Annotated[Path, typer.Argument(metavar="MAIN.py", help="The canister's main file.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Where to write it, gzipped if this ends in .gz. [MAIN.wasm]",
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Compile a Python canister to a Wasm module."""
    import gzip
    import hashlib
    import os
    from contextlib import nullcontext

    from cannery.build.script import OUTPUT_VARIABLE
    from cannery.compiler.canister import compile_canister
    from cannery.coverage import special
    from cannery.errors import UsageError
    from cannery.files import shown, write_atomically

    if output and (output.suffix == ".py" or (output.exists() and not output.is_file())):
        raise UsageError(f"A module cannot replace {shown(output)}. Name a .wasm file.")
    with special.wanted() if os.environ.get(special.VARIABLE) else nullcontext():
        module = compile_canister(main)
    output = output or main.with_suffix(".wasm")
    if output.suffix == ".gz":
        module = gzip.compress(module, compresslevel=6, mtime=0)
    write_atomically(output, module)
    sha256 = hashlib.sha256(module).hexdigest()
    built = {"path": str(output.absolute()), "bytes": len(module), "sha256": sha256}
    # A build step's output is a temporary file, which is gone by the time anyone reads this.
    is_build_step = str(output) == os.environ.get(OUTPUT_VARIABLE)
    subject = f"Compiled {shown(main)}" if is_build_step else shown(output)
    report(built, f"{subject} ({len(module):,} bytes)", as_json=as_json)
