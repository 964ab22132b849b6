"""Installing, finding and running the engine. Standard library only, so it needs no QGIS."""
