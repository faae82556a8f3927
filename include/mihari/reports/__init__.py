"""Self-contained pages, and the charts and page frame that they share."""
