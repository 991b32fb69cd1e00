"""Makes the runs anew from the jobs here, with this machine's paths taken out.

Once format 1 is released, they stand for the files that users have. A change that needs them remade is a new format.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
from msgspec.structs import replace

from commsim.log.records import Chunk
from commsim.log.saved.stream import LogWriter, read_log

HERE = Path(__file__).resolve().parent
RUNS = {
    "run": ["job.py", "-n", "3", "--schedule", "random", "--seed", "11", "--fault", "drop:flag=ready,to=2"],
    "run-of-threads": ["threads.py", "-n", "1", "--chip", "950"],
}


def remake(scratch, name, job, *options):
    shutil.copy(HERE / job, scratch)
    subprocess.run([sys.executable, HERE.parents[3] / "launch.py", job, *options, "--out", name], cwd=scratch)
    run, entries = scratch / name, read_log(scratch / name / "log.bin").entries
    (run / "log.bin").unlink()
    log = LogWriter(run / "log.bin")
    for entry in entries:
        if isinstance(entry, Chunk):
            entry.sites = [replace(site, file=Path(site.file).name) for site in entry.sites]
        log.write(entry)
    log.close()
    for path in (run / "run.json", run / "result.json"):
        document = msgspec.json.decode(path.read_text().replace(f"{scratch}/", "").replace(str(scratch), ""))
        if "log_bytes" in document:
            document["log_bytes"] = log.size
        path.write_bytes(msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n")
    shutil.rmtree(HERE / name, ignore_errors=True)
    shutil.copytree(run, HERE / name)


if __name__ == "__main__":
    for name, arguments in RUNS.items():
        with tempfile.TemporaryDirectory() as folder:
            remake(Path(folder).resolve(), name, *arguments)
