"""`cannery job`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cannery.cli.jobs import FreshOption, OnOption, WorkersOption, open_runtime, progress_bar
from cannery.cli.options import command_group, parse_bytes
from cannery.cli.output import JsonOption, note, report, size
from cannery.job_limits import DEFAULT_DEPTH, DEFAULT_INSTRUCTIONS, DEFAULT_MEMORY

if TYPE_CHECKING:
    from cannery.flow import Job

app = command_group("Run pure work as content-addressed jobs.")


@app.command()
def run(
    procedure: Annotated[
        Path,
        typer.Argument(
            metavar="PROCEDURE", help="A .wasm or .wat file, or a Cargo package's folder."
        ),
    ],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ARGUMENT]...",
            help="A number or text, or one of text:TEXT, hex:BYTES, file:PATH, chunks:PATH, "
            "handle:HANDLE, procedure:PATH and checkpoint:NAME[/CANISTER[/heap|/stable]].",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the result's bytes there."),
    ] = None,
    instructions: Annotated[
        int, typer.Option(min=0, max=2**64 - 1, metavar="N", help="For each invocation.")
    ] = DEFAULT_INSTRUCTIONS,
    memory: Annotated[
        str, typer.Option(metavar="SIZE", help="For each invocation.")
    ] = f"{DEFAULT_MEMORY >> 30}GiB",
    depth: Annotated[
        int, typer.Option(min=1, metavar="N", help="The longest chain of thunks.")
    ] = DEFAULT_DEPTH,
    workers: WorkersOption = None,
    on: OnOption = None,
    fresh: FreshOption = False,
    as_json: JsonOption = False,
) -> None:
    """Apply a procedure to arguments, and print its value. What was done before is remembered."""
    from dataclasses import asdict

    from cannery import flow
    from cannery.cli import job_values

    limits = {"instructions": instructions, "memory": parse_bytes(memory)}
    if output:
        job_values.check_output(output)
    module = flow.procedure(procedure)
    ceiling = {f"max_{name}": limit for name, limit in limits.items()}
    with open_runtime(workers, on, fresh, depth=depth, **ceiling) as runtime:
        values = [job_values.parse(it, runtime) for it in arguments or ()]
        with progress_bar("Invocations") as progress:
            job = runtime.run(flow.apply(module, *values, **limits), progress=progress)
        if as_json and not fresh:
            runtime.put(job.value)  # so that its handle can be another job's argument
    if output:
        job_values.write(job.value, output)
    told = {
        "handle": job.value.handle,
        "value": None if output or not as_json else job_values.plain(job.value),
        "bill": asdict(job.bill),
        "ran": job.ran,
        "fetched_bytes": job.fetched_bytes,
    }
    report(told, "" if output or as_json else job_values.text(job.value), as_json=as_json)
    if not as_json:
        note(_summary(job))


def _summary(job: "Job") -> str:
    bill = job.bill
    return (
        f"Bill: {bill.instructions:,} instructions and {bill.input_bytes:,} input bytes in "
        f"{bill.invocations:,} invocation{'s' * (bill.invocations != 1)}.\n"
        f"Ran {job.ran:,} and fetched {size(job.fetched_bytes)} in {job.seconds:.2f} s."
    )
