"""An op's contract in words."""
