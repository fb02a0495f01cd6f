"""Reading and writing scans, labels, manifests and datasets."""
