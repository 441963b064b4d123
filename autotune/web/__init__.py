"""The dashboard: Python prepares the data, and the scripts in `static/` draw it."""
