"""Sentinel-2 scenes: finding them, and turning their pixels into clear reflectance."""
