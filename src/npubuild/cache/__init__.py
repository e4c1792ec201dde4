"""The cache's entries, and the results of stages among them."""
