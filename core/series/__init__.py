"""Time series per parcel."""
