"""The results database: our tables and Optuna's, written in the same transactions."""
