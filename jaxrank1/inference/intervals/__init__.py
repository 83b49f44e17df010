"""Confidence limits for π."""
