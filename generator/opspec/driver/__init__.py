"""The stages joined up, as the commands use them."""
