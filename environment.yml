# QGIS alone: the engine's packages come from requirements/ and never load inside it.
name: parcelcrop-qgis
channels:
  - conda-forge
dependencies:
  - qgis=3.44
  - pip
