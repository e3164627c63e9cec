"""A model that made no error until it failed. Run with release 0.1 to write its state."""

from pathlib import Path

import numpy as np

import windshift as ws

PATH = Path(__file__).with_suffix(".state")
Y = np.random.default_rng(0).integers(2, size=1200)

if __name__ == "__main__":
    monitor = ws.Monitor()
    monitor.run(None, Y, prediction=Y ^ (np.arange(len(Y)) >= 1000))
    monitor.save(PATH)
