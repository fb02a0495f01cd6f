"""The local server of `sonofetal review`, and the front end's tools for correcting."""
