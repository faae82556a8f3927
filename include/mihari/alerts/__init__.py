"""Findings to Slack, email and the outbox."""
