"""The IR printed as the rule language. Checking what is printed gives the same IR."""
