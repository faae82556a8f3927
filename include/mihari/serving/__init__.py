"""`mihari serve`: mat readings over HTTP, answered with each mat's running verdict."""
