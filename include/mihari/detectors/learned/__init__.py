"""Detectors that learn what is normal from rows. A new one is a file and a line in `registry`."""
