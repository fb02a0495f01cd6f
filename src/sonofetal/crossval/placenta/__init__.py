"""The two-tier scheme of Oguz 2018: its folds, summary and plots."""
