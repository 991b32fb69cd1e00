"""The CTRL register. Its bits are a view of settings that other instructions make too."""

from enum import IntFlag

from ..errors import Fault
from ..machine.core import Core
from ..machine.modes import Setting
from ..machine.operand_errors import field
from ..memory.stores import AtomicOp
from .definition import instruction, query

_TYPE_AT, _OP_AT, _COUNTS_AT = 6, 9, 56
_OF_MODES = 7 << _TYPE_AT | 3 << _OP_AT | 1 << _COUNTS_AT
_WORD = (1 << 64) - 1


class Ctrl(IntFlag):
    RESERVED = 1 << 3
    FP8_IS_HIFLOAT8 = 1 << 45
    HF32 = 1 << 46
    HF32_TIES_AWAY = 1 << 47
    KEEPS_INFINITY = 1 << 48
    KEEPS_FP8_NAN = 1 << 50
    COLUMNS_FIRST = 1 << 51
    INTEGERS_SATURATE = 1 << 53
    CASTS_WRAP = 1 << 59
    OVERRIDES_CASTS = 1 << 60


_KEEPS_INFINITY, _INTEGERS_SATURATE = int(Ctrl.KEEPS_INFINITY), int(Ctrl.INTEGERS_SATURATE)  # flags are slow


class Control:
    def __init__(self) -> None:
        self.load(_KEEPS_INFINITY)

    def load(self, bits: int) -> None:
        self.bits = int(bits)
        self.saturates = not self.bits & _KEEPS_INFINITY
        """Whether f16 and bf16 results do."""
        self.saturates_integers = bool(self.bits & _INTEGERS_SATURATE)


def has(core: Core, bit: Ctrl) -> bool:
    return bool((core.unit(Control).bits ^ _inverted(core)) & bit)


def _inverted(core: Core) -> int:
    """`Control` starts alike on all chips, so it holds the 950's other first bits inverted."""
    return (Ctrl.OVERRIDES_CASTS | Ctrl.RESERVED) * (core.device.chip.family == "950")


@query()
def get_ctrl(core: Core) -> int:
    """The bits of `set_ctrl`. A launch starts with bit 48, and on the 950 also with bits 3 and 60."""
    modes = core.modes
    of_modes = modes.atomic_type << _TYPE_AT | modes.atomic_op << _OP_AT | modes.mask_counts << _COUNTS_AT
    return core.unit(Control).bits ^ _inverted(core) | of_modes


@instruction()
def set_ctrl(core: Core, bits: int) -> None:
    """Load the CTRL register. A bit that is not listed here is refused.

    | Bits | Meaning |
    |---|---|
    | 6-8, 9-10, 56 | The atomic type, the atomic operation, and the mask's count mode |
    | 45 | `mad` reads two `fp8_e4m3fn_t` matrices as `hifloat8_t` |
    | 46, 47 | `mad` rounds float32 inputs to HF32; with bit 47 ties go away from zero, and else to even |
    | 48, 50 | 16-bit and 8-bit floats do not saturate; a saturating conversion to fp8 keeps NaN |
    | 51 | The order in which `mad` makes its fractals, which changes no result |
    | 53 | Integer arithmetic saturates |
    | 59 | A conversion to an integer keeps the low bits, and does not saturate |
    | 60 | Bits 48 and 59 also rule the register `Cast`, in place of its own `saturation` |
    """
    bits, modes = field("bits", bits, _WORD, -1 << 63) & _WORD, core.modes
    if unknown := bits & ~(sum(Ctrl) | _OF_MODES):
        raise Fault("ctrl-bit", bit=unknown.bit_length() - 1)
    atomic_type, counts = field("bits 6-8", bits >> _TYPE_AT & 7, 6), bool(bits >> _COUNTS_AT & 1)
    atomic_op = field("bits 9-10", bits >> _OP_AT & 3, AtomicOp.MIN)
    for setting, is_changed, is_default in (
        (Setting.ATOMIC_TYPE, atomic_type != modes.atomic_type, not atomic_type),
        (Setting.ATOMIC_OP, atomic_op != modes.atomic_op, atomic_op == AtomicOp.ADD),
        (Setting.MASK_MODE, counts != modes.mask_counts, not counts),
    ):
        if is_changed:
            core.note_mode(setting, is_default)
    modes.atomic_type, modes.atomic_op, modes.mask_counts = atomic_type, atomic_op, counts
    _load(core, bits & ~_OF_MODES ^ _inverted(core))


@instruction()
def set_saturation_flag(core: Core, enable: bool) -> None:
    """Whether f16 and bf16 results saturate: an infinity becomes the largest finite value, and NaN 0.

    The vendor's pages disagree on the default; here it is off. It is the opposite of bit 48 of CTRL.
    """
    _load(core, core.unit(Control).bits & ~int(Ctrl.KEEPS_INFINITY) | Ctrl.KEEPS_INFINITY * (not enable))


def _load(core: Core, bits: int) -> None:
    control = core.unit(Control)
    core.modes.has_own_arithmetic |= bits != control.bits
    control.load(bits)
