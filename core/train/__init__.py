"""Training models on labelled parcels, and validating them."""
