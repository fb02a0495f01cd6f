"""Training the volume method's three networks."""
