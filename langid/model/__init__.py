"""Model folders, the graphs in them, and the scorer that runs them."""
