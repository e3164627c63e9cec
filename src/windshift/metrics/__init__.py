"""How good a model is by window, measured where labels have come and estimated elsewhere."""
