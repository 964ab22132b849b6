"""Image catalogues on the network, and downloading from them."""
