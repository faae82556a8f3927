"""Detectors that judge each series against its own past, over all series at once."""
