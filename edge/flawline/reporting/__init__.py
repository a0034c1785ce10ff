"""The store, the messages and their delivery."""
