"""SQL and files to raw rows."""
