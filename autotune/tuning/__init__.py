"""The tuning loop: from options to a plan, through trials, to the finals."""
