"""What processes tell each other about calls. None of it is stored, and any of it may be lost."""
