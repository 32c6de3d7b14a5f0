"""Times every interface beside the delivery path. See README.md in this folder."""
