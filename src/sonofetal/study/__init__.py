"""A results folder: its typed results, the table of measures, corrections and decisions."""
