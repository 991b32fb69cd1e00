"""Whole programs: C++ with a `main`, built for the host and for the device."""
