"""Dialogs, docks and menu entries."""
