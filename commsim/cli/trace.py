"""`commsim trace`."""

from ..log.saved import schema
from . import options
from .views import write_view


def trace(folder: options.Run, as_json: options.Json = False) -> None:
    """Write DIR/trace.json: a saved run on a logical timeline, for Perfetto."""
    from ..report.trace import write_trace  # which imports NumPy

    write_view(folder, schema.TRACE, write_trace, "open it in Perfetto, where time is logical", as_json)
