"""The card table in the browser: ``python -m play``."""
