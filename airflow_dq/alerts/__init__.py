"""Decides which results are worth a message, words it, and delivers it through Apprise."""
