"""Verdicts on declared crops."""
