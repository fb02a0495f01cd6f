"""Training the network that names planes and places calipers."""
