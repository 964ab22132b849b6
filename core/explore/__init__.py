"""Exploring a series: summaries, phenology, principal components, clusters and inspection."""
