"""Overlap and distance measures, and scoring results against labels."""
