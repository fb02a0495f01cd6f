"""Segment the placenta: a network, then joint label fusion under its mask, then a forest on both."""
