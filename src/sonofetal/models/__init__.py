"""Model folders: what they say about themselves, and running their networks."""
