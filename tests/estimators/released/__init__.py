"""Files that version 0.1.0 wrote, and the data behind them. Never regenerate them."""

from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent

# Whole numbers, so that their digest is the same on every machine.
LABELS = np.arange(20) % 2
SERIES = (np.arange(20 * 2 * 16).reshape(20, 2, 16) ** 2 % 17).astype(float)
SERIES[LABELS == 1] += np.arange(16)
