"""Draws calls from each op's contract, and checks the reference, the fake and the compiled C++ on them."""
