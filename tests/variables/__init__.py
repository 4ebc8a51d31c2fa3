"""Judges the values of variables at arbitrary instructions. docs/accuracy.md has the method."""
