"""What the page shows, worked out apart from requests and templates."""
