"""Limits that more than one interface enforces."""

MAX_BEAM_SIZE = 64
