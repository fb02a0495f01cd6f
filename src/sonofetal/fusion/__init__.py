"""Multi-atlas segmentation: register labelled scans to a new one, and fuse their labels."""
