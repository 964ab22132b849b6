"""The neural networks, which need PyTorch to be trained."""
