-- Written for PostgreSQL; sqlite.py translates the types. Instants are milliseconds since the epoch.
-- There are no foreign keys: every writer holds its tenant's lock, and each check would cost a look-up a row.

CREATE TABLE counters (name text PRIMARY KEY, value bigint NOT NULL);
INSERT INTO counters VALUES ('config', 0), ('catalog', 0);
-- Events and deliveries take their numbers from one series, under their tenant's lock.
/*sqlite INSERT INTO counters VALUES ('numbers', 0); */
/*postgres CREATE SEQUENCE numbers; */

-- One row: text sealed with the secret key, which tells a wrong key from the right one.
CREATE TABLE key_check (salt bytea NOT NULL, sealed bytea NOT NULL);

CREATE TABLE api_keys (
    pk bigserial PRIMARY KEY,
    id text NOT NULL UNIQUE,
    environment text NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    tenant_id text,
    hash bytea NOT NULL UNIQUE,
    hint text NOT NULL,
    created_at bigint NOT NULL,
    revoked_at bigint
);

CREATE TABLE tenants (
    pk bigserial PRIMARY KEY,
    environment text NOT NULL,
    id text /*postgres COLLATE "C" */ NOT NULL,
    name text NOT NULL,
    contract text NOT NULL,
    attributes text NOT NULL,
    metadata text NOT NULL,
    enabled boolean NOT NULL,
    erased boolean NOT NULL,
    version bigint NOT NULL,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    -- A second name, which unlike the id can be changed.
    alias text
);
CREATE UNIQUE INDEX tenants_by_alias ON tenants (environment, alias) WHERE alias IS NOT NULL AND NOT erased;
CREATE UNIQUE INDEX tenants_by_id ON tenants (environment, id) WHERE NOT erased;
CREATE INDEX tenants_by_version ON tenants (version);
CREATE INDEX tenants_by_folded_id ON tenants (lower(id));

CREATE TABLE endpoints (
    pk bigserial PRIMARY KEY,
    tenant bigint NOT NULL,
    id text NOT NULL,
    url text NOT NULL,
    state text NOT NULL,
    -- While set, the endpoint's pending deliveries are being moved to this state, a batch at a time.
    sweep text,
    version bigint NOT NULL,
    options text NOT NULL,
    credentials bytea NOT NULL,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    alias text
);
CREATE INDEX endpoints_by_tenant ON endpoints (tenant);
CREATE INDEX endpoints_by_id ON endpoints (id);
CREATE INDEX endpoints_by_folded_id ON endpoints (lower(id));
CREATE INDEX endpoints_to_sweep ON endpoints (pk) WHERE sweep IS NOT NULL;

CREATE TABLE event_types (
    environment text NOT NULL,
    name text /*postgres COLLATE "C" */ NOT NULL,
    definition text NOT NULL,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    PRIMARY KEY (environment, name)
);

CREATE TABLE events (
    number bigint PRIMARY KEY,
    tenant bigint NOT NULL,
    id text /*postgres COLLATE "C" */ NOT NULL,
    -- 0 published, 1 a test, 2 suppressed: it repeats another's id with other data
    kind bigint NOT NULL,
    type text NOT NULL,
    contract text NOT NULL,
    occurred_at bigint NOT NULL,
    accepted_at bigint NOT NULL,
    attributes text NOT NULL,
    idempotency_key text /*postgres COLLATE "C" */,
    extra text,
    -- NULL once erased
    data bytea
);
CREATE INDEX events_feed ON events (tenant, number, accepted_at);
CREATE INDEX events_by_id ON events (id);
CREATE UNIQUE INDEX events_by_key ON events (idempotency_key, tenant) WHERE idempotency_key IS NOT NULL;

-- A delivery that goes well is never updated. With a row in `pending` it is pending (held, if its
-- endpoint is paused); otherwise it is in the state that `missed` names, or else delivered.
CREATE TABLE deliveries (
    number bigint PRIMARY KEY,
    endpoint bigint NOT NULL,
    event bigint NOT NULL,
    type text NOT NULL,
    created_at bigint NOT NULL,
    missed text,
    -- Set when the receiver sees another id than the event's.
    message_id text,
    -- Set when the contract keeps a delivery on the URL that it was queued for.
    url text
);
CREATE INDEX deliveries_by_endpoint ON deliveries (endpoint, created_at, number, type);
CREATE INDEX deliveries_by_event ON deliveries (event);
CREATE INDEX deliveries_missed ON deliveries (endpoint, missed, created_at, number, type) WHERE missed IS NOT NULL;
CREATE INDEX deliveries_by_message_id ON deliveries (message_id) WHERE message_id IS NOT NULL;

CREATE TABLE pending (
    endpoint bigint NOT NULL,
    delivery bigint NOT NULL,
    due_at bigint NOT NULL,
    -- 0 at first; a resend or recovery starts a new round, so a result from an earlier one cannot end it.
    round bigint NOT NULL,
    failures bigint NOT NULL,
    size bigint NOT NULL,
    PRIMARY KEY (endpoint, delivery)
) /*sqlite WITHOUT ROWID */ /*postgres WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false) */;
CREATE INDEX pending_by_due ON pending (endpoint, due_at, delivery);

CREATE TABLE attempts (
    delivery bigint NOT NULL,
    round bigint NOT NULL,
    turn bigint NOT NULL,
    at bigint NOT NULL,
    duration_ms bigint NOT NULL,
    ok boolean NOT NULL,
    status_code bigint,
    response text NOT NULL,
    error_code text,
    error text,
    error_detail text,
    id text /*postgres COLLATE "C" */,
    url text NOT NULL,
    -- The contract's headers as sent, one a line. Of the endpoint's own, only the names.
    headers text NOT NULL,
    -- The endpoint, unless this is a success soon after its delivery was made. Those are found by their delivery.
    listed_under bigint,
    PRIMARY KEY (delivery, round, turn)
) /*sqlite WITHOUT ROWID */;
CREATE INDEX attempts_listed ON attempts (listed_under, at, delivery, round, turn) WHERE listed_under IS NOT NULL;
CREATE INDEX attempts_by_id ON attempts (id) WHERE id IS NOT NULL;

-- A row for each running process. Its key is the lease number that fences the process's writes.
CREATE TABLE nodes (
    lease bigserial PRIMARY KEY,
    works boolean NOT NULL,
    beat bigint NOT NULL,
    endpoints bigint NOT NULL
);

CREATE TABLE schedules (
    endpoint bigint PRIMARY KEY,
    tenant bigint NOT NULL,
    lease bigint,
    -- The earliest due time that the holder of the lease, if there is one, has not been told of.
    due_at bigint,
    -- Carries a rate limit or a 429's hold from one holder to the next.
    not_before bigint NOT NULL DEFAULT 0,
    failures bigint NOT NULL DEFAULT 0,
    failing_since bigint
) /*postgres WITH (fillfactor = 50) */;
CREATE INDEX schedules_due ON schedules (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX schedules_leased ON schedules (lease) WHERE lease IS NOT NULL;

CREATE TABLE tallies (
    endpoint bigint NOT NULL,
    hour bigint NOT NULL,
    successes bigint NOT NULL,
    failures bigint NOT NULL,
    duration_ms bigint NOT NULL,
    last_at bigint NOT NULL,
    last_ok boolean NOT NULL,
    PRIMARY KEY (endpoint, hour)
) /*sqlite WITHOUT ROWID */ /*postgres WITH (fillfactor = 70) */;

CREATE TABLE recoveries (
    pk bigserial PRIMARY KEY,
    id text NOT NULL UNIQUE,
    tenant bigint NOT NULL,
    endpoint bigint NOT NULL,
    since bigint NOT NULL,
    until bigint NOT NULL,
    state text NOT NULL,
    -- Event numbers: those up to `reached` are done, those past `goal` are not part of it.
    reached bigint NOT NULL,
    goal bigint NOT NULL,
    total bigint NOT NULL,
    scanned bigint NOT NULL,
    queued bigint NOT NULL,
    created_at bigint NOT NULL,
    -- The rounds of the deliveries that it has queued lie between these.
    first_round bigint,
    last_round bigint
);
CREATE INDEX recoveries_by_endpoint ON recoveries (endpoint, pk);
CREATE INDEX recoveries_running ON recoveries (pk) WHERE state = 'running';

CREATE TABLE notices (
    pk bigserial PRIMARY KEY,
    id text NOT NULL UNIQUE,
    tenant bigint NOT NULL,
    endpoint bigint NOT NULL,
    kind text NOT NULL,
    details text NOT NULL,
    recipient text,
    created_at bigint NOT NULL,
    -- When the operator's webhook, and the e-mail, are next due; NULL once done.
    announce_at bigint,
    mail_at bigint,
    read_at bigint
);
CREATE INDEX notices_by_tenant ON notices (tenant, pk);
CREATE INDEX notices_unread ON notices (tenant, pk) WHERE read_at IS NULL;
CREATE INDEX notices_by_endpoint ON notices (endpoint, kind, created_at);
CREATE INDEX notices_to_announce ON notices (announce_at) WHERE announce_at IS NOT NULL;
CREATE INDEX notices_to_mail ON notices (mail_at) WHERE mail_at IS NOT NULL;

-- The next e-mail about an endpoint: `waiting` notices of one kind, with the details of the latest.
CREATE TABLE mailings (
    endpoint bigint NOT NULL,
    kind text NOT NULL,
    waiting bigint NOT NULL,
    details text NOT NULL,
    recipient text NOT NULL,
    noticed_at bigint NOT NULL,
    due_at bigint NOT NULL,
    failures bigint NOT NULL,
    PRIMARY KEY (endpoint, kind)
);
CREATE INDEX mailings_due ON mailings (due_at);

-- Until `watch_until`, an attempt that was in flight may still record a response that echoes the data.
CREATE TABLE erased_events (event bigint PRIMARY KEY, watch_until bigint NOT NULL);

-- A deleted tenant whose rows are not all gone. Its audit entries are those up to `audit_through`.
CREATE TABLE erased_tenants (
    tenant bigint PRIMARY KEY,
    environment text NOT NULL,
    tenant_id text NOT NULL,
    audit_through bigint NOT NULL,
    erased_at bigint NOT NULL,
    due_at bigint NOT NULL
);
CREATE INDEX erased_tenants_by_id ON erased_tenants (environment, tenant_id);
CREATE INDEX erased_tenants_due ON erased_tenants (due_at);

-- How far each of retention's walks has come.
CREATE TABLE bookmarks (
    walk bigint PRIMARY KEY,
    tenant bigint NOT NULL,
    event bigint NOT NULL,
    due_at bigint NOT NULL
);

CREATE TABLE audit (
    pk bigserial PRIMARY KEY,
    environment text NOT NULL,
    tenant_id text,
    at bigint NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    subject text NOT NULL,
    details text NOT NULL
);
CREATE INDEX audit_by_environment ON audit (environment, pk);
CREATE INDEX audit_by_tenant ON audit (environment, tenant_id, pk);

-- With no tenant, a session of the console. `person` is sealed.
CREATE TABLE portal_links (
    hash bytea PRIMARY KEY,
    environment text NOT NULL,
    tenant bigint,
    role text NOT NULL,
    key_pk bigint,
    key_proof bytea,
    locale text,
    person bytea,
    expires_at bigint NOT NULL
);
CREATE INDEX portal_links_by_end ON portal_links (expires_at);
CREATE INDEX portal_links_by_tenant ON portal_links (tenant);

-- The first answer to a request with an idempotency key. `sealed` is NULL while the work is being done,
-- and empty once the tenant or the event that it shows has been erased.
CREATE TABLE answers (id text PRIMARY KEY, claimed_at bigint NOT NULL, sealed bytea, tenant bigint, event_id text);
CREATE INDEX answers_by_subject ON answers (tenant, event_id) WHERE tenant IS NOT NULL;
CREATE INDEX answers_by_age ON answers (claimed_at);

CREATE TABLE expiries (
    at bigint NOT NULL,
    environment text NOT NULL,
    tenant_id text NOT NULL,
    event_id text NOT NULL,
    PRIMARY KEY (at, environment, tenant_id, event_id)
);
