"""The operations, each written once with its access rule. The API and the portal call them."""
