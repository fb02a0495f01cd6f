"""Training the network that turns strokes into a mask."""
