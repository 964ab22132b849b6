"""The jobs as Processing algorithms. This side of the plugin computes nothing."""
