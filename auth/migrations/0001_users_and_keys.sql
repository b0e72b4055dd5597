-- Users, what they are granted, their tokens, and the gateway's own keys.

CREATE TABLE scrim_user (
    name TEXT NOT NULL PRIMARY KEY,
    -- SCRAM-SHA-256, in the text form of PostgreSQL's pg_authid. Empty for a user who has tokens alone.
    verifier TEXT NOT NULL,
    is_admin BIGINT NOT NULL CHECK (is_admin IN (0, 1))
);

CREATE TABLE scrim_grant (
    user_name TEXT NOT NULL REFERENCES scrim_user (name) ON DELETE CASCADE,
    -- 'service', 'workspace', 'role' or 'attribute'. Only the last has a value.
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (user_name, kind, name)
);

CREATE TABLE scrim_token (
    id TEXT NOT NULL PRIMARY KEY,
    user_name TEXT NOT NULL REFERENCES scrim_user (name) ON DELETE CASCADE,
    -- Argon2id, as a PHC string.
    hash TEXT NOT NULL,
    label TEXT NOT NULL,
    -- In seconds from 1970.
    issued BIGINT NOT NULL,
    expires BIGINT NOT NULL
);

CREATE TABLE scrim_key (
    purpose TEXT NOT NULL PRIMARY KEY,
    -- 32 random bytes in Base64.
    secret TEXT NOT NULL
);

-- One row, which gets a new random number with each change. Gateways poll it.
CREATE TABLE scrim_revision (number BIGINT NOT NULL);
INSERT INTO scrim_revision (number) VALUES (0);
