"""Pictures and pages. They show what the pipelines measured, and measure nothing themselves."""
