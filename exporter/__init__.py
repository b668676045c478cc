"""throttlescope. These modules are internal: the command, metrics, routes and JSON are the interface."""

__version__ = "0.1.0"
