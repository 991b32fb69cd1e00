"""How findings name the places where uninitialised data begins, other than a buffer that nothing wrote."""

PADDING = "the padding of {}"
CONTESTED_LINE = "a line that {} writes twice"
MATRIX_PADDING = "the padding of mad's result"
REGISTER = "a register of this vector function"
SELECT_SCRATCH = "the scratch that Select keeps at 184 KiB of UB"
TRANSPOSE_WORK = "the work buffer of Transpose"
OUTSIDE_FEATURE_MAP = "what Load3D loads from beyond its matrix"
