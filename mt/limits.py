"""Limits that more than one interface enforces."""

MAX_BEAM_SIZE = 64
SWEEP = (1, 2, 4, 8)  # the beam sizes that a sweep tries by default
