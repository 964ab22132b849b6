"""Crop classifiers: training, prediction and accuracy."""
