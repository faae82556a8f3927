"""Looks ahead from the baselines: the month's spend against its budget, and days of stock."""
