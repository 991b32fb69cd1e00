"""The monitors that every core gets. To add one, write its file and list it here."""

from .bounds import Bounds
from .flag_pairs import FlagPairs
from .hazards import Hazards
from .inherited_modes import InheritedModes
from .register_hazards import RegisterHazards
from .uninit_uses import UninitUses

MONITORS = (Bounds, Hazards, RegisterHazards, FlagPairs, UninitUses, InheritedModes)
