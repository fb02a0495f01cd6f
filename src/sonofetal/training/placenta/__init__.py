"""Training the placenta's networks and forest."""
