"""A checked op to the statements that its C++ and its contract both print."""
