"""Training the network that labels the structures of the brain."""
