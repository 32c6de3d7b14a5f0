from tests.support.accounts import account, server  # noqa: F401
