"""`commsim list`."""

import click

from ..diagnostics.text import Tone
from ..report.verdict import FORMAT
from ..scenario.file import description, shipped_scenarios
from . import options
from .output import paint, show, show_json


@click.command()
@options.as_json
def list_scenarios(as_json: bool) -> None:
    """List the shipped scenarios, which `run` takes by name."""
    shipped = shipped_scenarios()
    if as_json:
        entries = [
            {"name": name, "description": description(path), "file": str(path)} for name, path in shipped.items()
        ]
        show_json({"format": FORMAT, "scenarios": entries})
    else:
        width = max(map(len, shipped), default=0)
        show(
            "\n".join(f"{paint(Tone.STRONG, name.ljust(width))}  {description(path)}" for name, path in shipped.items())
        )
