"""The host code of a C++ program, carried out with the calls that a Python job makes on its `Rank`."""
