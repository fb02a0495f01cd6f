"""`summarise`: from a study's results to the numbers, figures and text of a paper."""
