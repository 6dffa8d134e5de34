"""`wirebook bench relay`: what a gateway adds to a call, a search, a start and the memory in use."""
