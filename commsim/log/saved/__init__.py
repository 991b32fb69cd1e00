"""A run on disk. None of its files holds code or a pickle.

A reader refuses a higher format than its own. Within a format, JSON objects and MessagePack maps may gain keys, which
readers ignore.

- `run.json` is written first, with `args.npz` if the `args` of `commsim.run` hold arrays.
- `log.bin` is the window log, written round by round.
- `outputs.json` and `outputs.npz` hold what each rank's `main` returned.
- `result.json` is written last. A run without it did not finish.
- `report.html` and `trace.json` are views, which no command reads.
- `also-*/` are further runs, from `explore` and case files.
"""
