"""Reports: HTML pages that share one template and open without a network."""
