"""Pixels to parcels: the pixel index and the statistics computed over it."""
