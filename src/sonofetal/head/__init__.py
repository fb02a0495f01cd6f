"""The skull's ellipse and the head's biometry on one plane: a 2D image, or a cut through a 3D scan."""
