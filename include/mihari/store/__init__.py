"""Result tables, their migrations, and the object store."""
