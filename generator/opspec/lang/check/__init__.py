"""The text of rules to typed IR, reporting every fault on the way."""
