"""Arithmetic on counters and samples. Nothing here does I/O or reads a clock."""
