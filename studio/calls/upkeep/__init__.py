"""What is done by the clock: recovering lost calls and deleting old ones."""
