"""The operations, each written once with its access rule. The API, the portal and the CLI call them."""
