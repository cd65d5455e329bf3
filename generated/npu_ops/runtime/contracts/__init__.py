"""What a contract is made of, and how it answers for a call. Nothing here imports torch."""
