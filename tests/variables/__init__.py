"""Judges the values of variables at arbitrary instructions. docs/values.md has the method."""
