"""One module per feature. Each has a `feature`, which the application finds by itself."""
