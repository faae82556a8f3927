"""Alerts joined into incidents, and the silences that keep them quiet. Nothing here does I/O."""
