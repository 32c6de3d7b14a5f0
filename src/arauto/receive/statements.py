"""The inbox's SQL, the same on both databases. An event waits while it has a `due_at`."""

SCHEMA = """
CREATE TABLE IF NOT EXISTS arauto_inbox (
    number {serial} PRIMARY KEY,
    inbox TEXT NOT NULL,
    id TEXT NOT NULL,
    type TEXT,
    body {bytes},
    test INTEGER NOT NULL,
    sent_at BIGINT,
    object TEXT,
    position DOUBLE PRECISION,
    received_at BIGINT NOT NULL,
    due_at BIGINT,
    leased INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    done_at BIGINT,
    UNIQUE (inbox, id)
);
CREATE INDEX IF NOT EXISTS arauto_inbox_due ON arauto_inbox (inbox, due_at, number) WHERE due_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS arauto_inbox_leased ON arauto_inbox (inbox, object, due_at) WHERE leased = 1;
CREATE INDEX IF NOT EXISTS arauto_inbox_applied ON arauto_inbox (inbox, object, position)
    WHERE done_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS arauto_inbox_expiring ON arauto_inbox (inbox, done_at) WHERE sent_at IS NOT NULL;
"""

STORE = """
INSERT INTO arauto_inbox (inbox, id, type, body, test, sent_at, object, position, received_at, due_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $9)
ON CONFLICT (inbox, id) DO NOTHING
RETURNING number
"""

# One event of an object at a time, or two workers could each take theirs for the newest.
CLAIM = """
UPDATE arauto_inbox SET leased = 1, due_at = $3, attempts = attempts + 1
WHERE due_at <= $2 AND number = (
    SELECT number FROM arauto_inbox AS waiting
    WHERE inbox = $1 AND due_at <= $2 AND NOT EXISTS (
        SELECT 1 FROM arauto_inbox AS busy
        WHERE busy.inbox = $1 AND busy.object = waiting.object AND busy.leased = 1 AND busy.due_at > $2
    )
    ORDER BY due_at, number LIMIT 1
)
RETURNING number, id, type, body, test, sent_at, object, position, attempts
"""

NEWER_APPLIED = """
SELECT 1 FROM arauto_inbox WHERE inbox = $1 AND object = $2 AND position > $3 AND done_at IS NOT NULL LIMIT 1
"""

DONE = """
UPDATE arauto_inbox SET done_at = $2, due_at = NULL, leased = 0, body = NULL, error = NULL WHERE number = $1
"""

# `attempts` keeps a worker that outlived its lease from releasing the next worker's.
FAILED = """
UPDATE arauto_inbox SET due_at = $3, leased = 0, error = $4
WHERE number = $1 AND attempts = $2 AND done_at IS NULL
"""

# With no signed time a captured request never expires, and only its id stops a replay.
FORGET = """
DELETE FROM arauto_inbox WHERE number IN (
    SELECT number FROM arauto_inbox WHERE inbox = $1 AND sent_at IS NOT NULL AND done_at < $2 LIMIT 1000
)
RETURNING number
"""

BACKLOG = """
SELECT count(*), count(error), min(received_at) FROM arauto_inbox WHERE inbox = $1 AND due_at IS NOT NULL
"""
