"""The mihari command."""
