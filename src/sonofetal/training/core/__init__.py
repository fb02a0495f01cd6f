"""What the training of every model shares: networks, the loop, export and the model folder."""
