"""Released revisions are never edited."""
