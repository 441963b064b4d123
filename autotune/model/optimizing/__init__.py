"""From an unmodified model to a table that it has proven: discover, study, export, check and prune."""
