"""Ads, mats and metrics: raw rows to signals, and the words for their faults."""
