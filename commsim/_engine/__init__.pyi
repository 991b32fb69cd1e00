"""The compiled extension. Its source is in `engine/`."""

from .cpp import *  # noqa: F403
from .isa import *  # noqa: F403
from .machine import *  # noqa: F403
from .memory import *  # noqa: F403
from .simt import *  # noqa: F403
from .waits import *  # noqa: F403
