"""General helpers, which know nothing of connectors."""
