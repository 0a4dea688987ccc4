"""The checks of hardware counters and PC sampling."""

# A GPU's counters serve one process at a time, and count the work of all.
ALONE: list[str] = []
