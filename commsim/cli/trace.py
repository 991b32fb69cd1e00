"""`commsim trace`."""

import click

from ..log.saved import schema
from . import options
from .views import write_view


@click.command(epilog=options.RUN)
@options.saved_run
@options.as_json
def trace(folder: str, as_json: bool) -> None:
    """Write DIR/trace.json: a saved run on a logical timeline, for Perfetto.

    It has a process for each rank, a track for each core and pipe, an arrow from each signal to its wait, and a counter
    for each flag word. A record is drawn as 10 microseconds, and takes about 200 bytes.
    """
    from ..report.perfetto import write_trace  # which imports NumPy

    write_view(folder, schema.TRACE, write_trace, "open it in Perfetto, where time is logical", as_json)
