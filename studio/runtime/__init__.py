"""Starting, running and stopping Studio's processes."""
