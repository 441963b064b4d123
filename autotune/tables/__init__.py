"""The exported tables: their entries, their file, and checking them again."""
