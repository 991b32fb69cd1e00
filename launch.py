"""`python launch.py ...` is `commsim ...`, for example `python launch.py -n 4 examples/ring.py`."""

import os
import sys

if __name__ == "__main__":
    # The folder `commsim` beside this file lacks `commsim.ranks` and `commsim.scenarios`, which an install adds.
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if not os.path.isabs(entry) or os.path.realpath(entry) != here]
    try:
        from commsim.cli import main
    except ModuleNotFoundError as error:
        print(f"{error.name} is not installed; run: {sys.executable} -m pip install {here}", file=sys.stderr)
        sys.exit(2)
    main()
