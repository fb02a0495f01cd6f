"""Training the two networks that trace the skull in 2D."""
