"""`jaxrank1 study`."""

import errno
import shlex
from typing import Any

import click

from jaxrank1.cli.errors import friendly_errors, note
from jaxrank1.display.blocks import printable

_STOPPED = "Stopped. The finished parts are kept, and the same command carries on from them."


def _numbers(text: str) -> list[int]:
    if not all(number.strip().isdecimal() for number in text.split(",")):
        raise ValueError("it must be whole numbers with commas between them.")
    return [int(number) for number in text.split(",")]


@click.command()
@friendly_errors()
@click.argument("path", metavar="FILE")
@click.option("--out", required=True, metavar="DIR", help="The folder for the results.")
@click.option(
    "--distributed",
    is_flag=True,
    help="Share the work with other processes. The settings below that are left out come from "
    "Slurm, Open MPI or the TPU pod.",
)
@click.option("--coordinator-address", metavar="HOST:PORT", help="Where process 0 listens.")
@click.option(
    "--num-processes", type=click.IntRange(1), metavar="COUNT", help="How many there are."
)
@click.option("--process-id", type=int, metavar="NUMBER", help="Which one this is, from 0.")
@click.option("--local-device-ids", type=_numbers, metavar="0,1,...", help="This process's GPUs.")
@click.option(
    "--heartbeat-timeout-seconds",
    type=click.IntRange(1),
    metavar="SECONDS",
    help="How long a silent process is waited for. The default is 100.",
)
def study(path: str, out: str, **options: Any) -> None:
    """Run the Monte Carlo study in a TOML file, or carry on with it.

    After any interruption, the same command goes on from the parts that are finished.
    """
    from jaxrank1.study.run import run_study

    try:
        run = run_study(path, out, **options)
    except KeyboardInterrupt:
        note(_STOPPED)
        raise SystemExit(130) from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            note(_STOPPED)
        raise
    if run.process_id == 0:
        click.echo(f"The study is finished: {run.rows:,} rows, {run.computed:,} from this run.")
        click.echo(printable(f"For the results, run: jaxrank1 summary {shlex.quote(out)}"))
