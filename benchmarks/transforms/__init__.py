"""The parts of benchmarks/transform_speed.py."""

PYTS = "pyts"
TEXTBOOK = "textbook"
TEXTBOOK_COMPILED = "textbook, compiled"
RESIZE_FIRST = "resize-first"
RESIZE_FIRST_COMPILED = "resize-first, compiled"

# In the order of the tables' columns.
PEERS = (PYTS, TEXTBOOK, TEXTBOOK_COMPILED, RESIZE_FIRST, RESIZE_FIRST_COMPILED)
