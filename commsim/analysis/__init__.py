"""From the window log to findings. Everything here is a pure function of the log."""
