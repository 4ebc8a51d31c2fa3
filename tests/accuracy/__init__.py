"""Judges farstack's stacks against a shadow call stack. docs/accuracy.md gives the method."""
