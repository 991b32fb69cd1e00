"""What `commsim explain` shows: one module for each kind of finding.

Its docstring is the explanation, and its code a job with that fault. `# fix:` gives a line's replacement.
"""
