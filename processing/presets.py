"""The values with which a dialog opens. Scripts and models keep the declared defaults."""

SCENES_PROPERTY = "parcelcrop/scenes"
"""The layer property in which the inspector keeps the folder of scenes that the user chose."""
