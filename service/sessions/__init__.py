"""The life of a session and of a decision; the only caller of the store."""
