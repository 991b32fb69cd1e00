"""Makes `run` anew from the job here, with this machine's paths taken out.

Once format 1 is released, `run` stands for the files that users have. A change that needs it remade is a new format.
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


def remake(scratch):
    shutil.copy(HERE / "job.py", scratch)
    options = ["-n", "3", "--schedule", "random", "--seed", "11", "--fault", "drop:flag=ready,to=2", "--out", "run"]
    subprocess.run([sys.executable, HERE.parents[2] / "launch.py", "job.py", *options], cwd=scratch, check=False)
    run, entries = scratch / "run", read_log(scratch / "run/log.bin").entries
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
    shutil.rmtree(HERE / "run", ignore_errors=True)
    shutil.copytree(run, HERE / "run")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        remake(Path(folder).resolve())
