"""An op as C++, and as entries of op-plugin's tables."""
