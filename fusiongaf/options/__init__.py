"""Options and the messages that name them. Nothing here imports torch or NumPy."""
