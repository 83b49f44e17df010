"""Intervals, tests and simulation."""
