"""What a monitor learns at each boundary: models, drills, tuning and the combiner."""
