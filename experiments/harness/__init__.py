"""What the drivers share. Peers import it too, so only `plots` needs more than NumPy."""
