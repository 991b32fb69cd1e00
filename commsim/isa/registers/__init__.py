"""The 950's register unit. Its instructions are gathered in `commsim.reg`."""
