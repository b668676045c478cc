"""A recording of a real node, played to the real agent in place of the kernel."""
