"""`commsim report`."""

import click

from ..log.saved import schema
from . import options
from .views import write_view


@click.command(epilog=options.RUN)
@options.saved_run
@options.as_json
def report(folder: str, as_json: bool) -> None:
    """Write DIR/report.html: a saved run's findings, flags and traffic, in one file that needs no network.

    The page has no script. It draws the first 60 findings and 12 windows, keeps up to 1.3 MB of flag histories, puts
    more than 64 ranks into bands, and says what it leaves out.
    """
    from ..report.html.page import write_report  # which imports NumPy

    write_view(folder, schema.REPORT, write_report, "open it in a browser", as_json)
