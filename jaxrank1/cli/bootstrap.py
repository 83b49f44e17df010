"""`jaxrank1 bootstrap` and `jaxrank1 test`."""

import click

from jaxrank1.cli.errors import friendly_errors
from jaxrank1.cli.models import Job, model_options
from jaxrank1.cli.output import Output, output_options
from jaxrank1.cli.resampling import counted, draw_options, interval_options, sample_size
from jaxrank1.cli.source import table_source


@click.command()
@friendly_errors()
@table_source
@output_options
@model_options
@interval_options
@sample_size
@draw_options
def bootstrap(job: Job, output: Output) -> None:
    """Estimate pi and pi*, with a confidence interval.

    FILE is text (CSV, TSV or spaces), a workbook, Parquet, a Stata, SPSS or SAS file, a .npy
    stack, or - for standard input.
    """
    from jaxrank1.inference.bootstrap import bootstrap

    output.deliver(bootstrap(counted(job), **job.options))


@click.command("test")
@friendly_errors()
@table_source
@output_options
@model_options
@sample_size
@draw_options
def model_test(job: Job, output: Output) -> None:
    """Test whether the model holds in the whole population.

    FILE is as for bootstrap.
    """
    if output.plot:
        raise ValueError("A test has no plot. jaxrank1 bootstrap draws pi with its interval.")

    from jaxrank1.inference.independence import independence_test

    output.deliver(independence_test(counted(job), **job.options))
