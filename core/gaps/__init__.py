"""Filling cloud gaps, and comparing the methods that do so."""
