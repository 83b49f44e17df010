"""Exact random tables, each fixed by a key and a number."""
