-- Users, what they are granted, and the gateway's own keys.

CREATE TABLE scrim_user (
    name TEXT NOT NULL PRIMARY KEY,
    -- SCRAM-SHA-256, in the text form of PostgreSQL's pg_authid.
    verifier TEXT NOT NULL,
    is_admin BIGINT NOT NULL CHECK (is_admin IN (0, 1))
);

CREATE TABLE scrim_grant (
    user_name TEXT NOT NULL REFERENCES scrim_user (name) ON DELETE CASCADE,
    -- 'service' or 'workspace'.
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (user_name, kind, name)
);

CREATE TABLE scrim_key (
    purpose TEXT NOT NULL PRIMARY KEY,
    -- 32 random bytes in Base64.
    secret TEXT NOT NULL
);
