"""Puts ops into an op-plugin checkout in place of their hand-written versions, and audits the result."""
