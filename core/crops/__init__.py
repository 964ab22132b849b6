"""Crop labels and legends, the crop map and its style, accuracy and totals."""
