"""Seeds for the fuzzers, and the long runs of `make fuzz`. See docs/testing.md."""
