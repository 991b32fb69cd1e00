"""Global memory."""
