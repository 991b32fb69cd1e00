"""From what a user names (a job file, a scenario or pypto's cases) to jobs that the runtime can run."""
