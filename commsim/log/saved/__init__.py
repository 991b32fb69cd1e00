"""A run on disk. `docs/saved-run-format.md` describes the files; none of them holds code or a pickle."""
