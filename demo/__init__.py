"""The programs behind `make demo` and `make up`."""
