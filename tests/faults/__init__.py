"""The scenarios that tests/integration/test_faults.py reruns, each time with one fault."""
