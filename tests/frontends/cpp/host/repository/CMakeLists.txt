# It marks the root of this small repository of test operators. Nothing runs it.
