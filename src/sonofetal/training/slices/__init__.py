"""Training the slice network of Namburete 2018."""
