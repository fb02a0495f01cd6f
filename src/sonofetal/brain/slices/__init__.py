"""The multi-task slice method of Namburete 2018."""
