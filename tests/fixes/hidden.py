"""A library that lacks a flag. Findings show only its callers."""

from commsim import cce

__tracebackhide__ = True


def first_of(gm, tile):
    cce.copy_gm_to_ubuf(tile, gm, 0, 1, 1, 0, 0)
    return tile[0]
