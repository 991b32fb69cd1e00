"""`commsim run`."""

from ..scenario.request import Request
from . import options
from .output import conclude
from .perform import perform


@options.with_request
def run(request: Request, out: options.Out = None, as_json: options.Json = False) -> None:
    """Run a job under one schedule, and check it."""
    conclude(perform(request, keeps_stdout=as_json, out=out), as_json)
