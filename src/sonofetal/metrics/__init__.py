"""Measures of agreement between masks, between poses and between measurements."""
