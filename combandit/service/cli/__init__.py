"""The `combandit` command."""

import os

# Our matrix products are small, and OpenBLAS's threads spin between them on the cores that requests need.
# It reads this once, when NumPy is first imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
