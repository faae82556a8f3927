"""From evidence and scores to one verdict per series and period."""
