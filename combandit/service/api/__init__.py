"""The HTTP service: routes, errors and keys."""
