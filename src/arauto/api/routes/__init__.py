"""One module for each part of the API. Each has a `routes`, which `app.py` finds."""
