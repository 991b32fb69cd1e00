"""`commsim run`."""

from ..scenario.request import Request
from . import options
from .output import conclude
from .perform import perform


def run(
    target: options.Target,
    ranks: options.Ranks = None,
    schedule: options.Schedule = None,
    seed: options.Seed = None,
    chip: options.Chip = None,
    window_bytes: options.WindowBytes = None,
    assignments: options.Set = None,
    golden: options.Golden = None,
    case: options.Case = None,
    spin_turns: options.SpinTurns = None,
    instruction_limit: options.InstructionLimit = None,
    accept: options.Accept = None,
    fault: options.Fault = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Run a job under one schedule, and check it."""
    request = Request(
        target=target,
        ranks=ranks,
        schedule=schedule,
        seed=seed,
        chip=chip,
        window_bytes=window_bytes,
        set=tuple(assignments or ()),
        golden=golden,
        case=case,
        spin_turns=spin_turns,
        instruction_limit=instruction_limit,
        accept=tuple(accept or ()),
        fault=tuple(fault or ()),
    )
    conclude(perform(request, keeps_stdout=as_json, out=out), as_json)
