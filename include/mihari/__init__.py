"""Daily anomaly monitors for ad metrics and weight-mat inventory."""
