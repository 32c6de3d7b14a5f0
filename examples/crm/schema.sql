CREATE TABLE IF NOT EXISTS contacts (
    id integer PRIMARY KEY AUTOINCREMENT,
    name text NOT NULL,
    email text,
    phone text,
    company_name text,
    status text NOT NULL CHECK (status IN ('active', 'inactive', 'blocked')),
    source text,
    avatar_url text,
    assigned_to integer,
    attribution text,
    custom_fields text,
    created_at text NOT NULL,
    updated_at text NOT NULL
);
CREATE TABLE IF NOT EXISTS tags (id integer PRIMARY KEY, name text NOT NULL UNIQUE, color text);
CREATE TABLE IF NOT EXISTS contact_tags (
    contact_id integer NOT NULL REFERENCES contacts ON DELETE CASCADE,
    tag_id integer NOT NULL REFERENCES tags,
    PRIMARY KEY (contact_id, tag_id)
);
CREATE TABLE IF NOT EXISTS assignees (
    id integer PRIMARY KEY,
    name text NOT NULL,
    type text NOT NULL CHECK (type IN ('user', 'team', 'ai_agent'))
);
CREATE TABLE IF NOT EXISTS conversations (
    id integer PRIMARY KEY,
    status text NOT NULL CHECK (status IN ('open', 'pending', 'in_progress', 'resolved', 'snoozed', 'spam')),
    priority text NOT NULL DEFAULT 'medium' CHECK (priority IN ('low', 'medium', 'high', 'urgent')),
    channel_type text NOT NULL CHECK (
        channel_type IN ('whatsapp', 'whatsapp_web', 'instagram', 'facebook', 'telegram', 'email', 'webchat', 'sms')
    ),
    contact_id integer REFERENCES contacts,
    assigned_to integer REFERENCES assignees,
    created_at text NOT NULL,
    last_message_at text,
    resolved_at text
);
CREATE TABLE IF NOT EXISTS messages (
    id integer PRIMARY KEY,
    conversation_id integer NOT NULL REFERENCES conversations,
    text text NOT NULL
);
CREATE TABLE IF NOT EXISTS orders (
    id integer PRIMARY KEY,
    status text NOT NULL CHECK (status IN ('draft', 'confirmed', 'cancelled')),
    source text NOT NULL,
    sold_at text NOT NULL,
    contact_id integer REFERENCES contacts,
    stage text,
    delivery_status text CHECK (
        delivery_status IN ('pending', 'preparing', 'ready', 'shipped', 'in_transit', 'delivered', 'cancelled')
    ),
    paid_cents integer NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS order_lines (
    id integer PRIMARY KEY,
    order_id integer NOT NULL REFERENCES orders,
    name text NOT NULL,
    cents integer NOT NULL
);
CREATE TABLE IF NOT EXISTS deals (
    id integer PRIMARY KEY,
    contact_id integer NOT NULL REFERENCES contacts,
    stage text NOT NULL,
    lines text NOT NULL,
    order_id integer REFERENCES orders
);
CREATE TABLE IF NOT EXISTS quotes (
    id integer PRIMARY KEY,
    contact_id integer NOT NULL REFERENCES contacts,
    version integer NOT NULL DEFAULT 1,
    status text NOT NULL DEFAULT 'draft',
    lines text NOT NULL,
    options text NOT NULL,
    accepted_through text CHECK (accepted_through IN ('link', 'team')),
    order_id integer REFERENCES orders
);
