"""The host half of a CANN operator: its definition, shape inference and tiling, and the launch that they choose."""
