"""The project's vocabulary: crops, statuses, reasons, indices and field names.

Only the standard library is used here, so that QGIS can import it.
"""
