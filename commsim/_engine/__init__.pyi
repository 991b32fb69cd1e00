"""The compiled extension. Its source is in `engine/`."""

from .memory import *  # noqa: F403
from .simt import *  # noqa: F403
