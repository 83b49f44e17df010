"""The `jaxrank1` command. Commands import JAX only once their input has been read."""

import click

from jaxrank1 import __version__
from jaxrank1.cli.bootstrap import bootstrap, model_test
from jaxrank1.cli.compare import compare
from jaxrank1.cli.fit import fit
from jaxrank1.cli.pairs import pairs
from jaxrank1.cli.start import hasten
from jaxrank1.cli.study import study
from jaxrank1.cli.summary import summary


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="jaxrank1")
@click.option(
    "--no-cache",
    is_flag=True,
    envvar="JAXRANK1_NO_CACHE",
    help="Don't keep compiled programs in your cache folder for the next run.",
)
@click.pass_context
def main(context: click.Context, no_cache: bool) -> None:
    """Find the largest share of a table's population in which rows and columns are independent."""
    # A study's many processes would queue for the cache's lock, to save a second each.
    hasten(cache=not no_cache and context.invoked_subcommand != "study")


main.add_command(fit)
main.add_command(bootstrap)
main.add_command(compare)
main.add_command(model_test)
main.add_command(pairs)
main.add_command(study)
main.add_command(summary)
