"""The one place that decides whether a config may win, and which one does."""
