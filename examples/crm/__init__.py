"""A small CRM that decides when each of the `codewo` contract's 11 events fires."""
