"""The engine: everything that computes. It never imports Qt or QGIS."""
