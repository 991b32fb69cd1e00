"""`commsim report`."""

import click

from ..log.saved import schema
from . import options
from .views import write_view


@click.command(epilog=options.RUN)
@options.saved_run
@options.as_json
def report(folder: str, as_json: bool) -> None:
    """Write DIR/report.html: a saved run's findings, flags and traffic, in one file that needs no network."""
    from ..report.html.page import write_report  # which imports NumPy

    write_view(folder, schema.REPORT, write_report, "open it in a browser", as_json)
