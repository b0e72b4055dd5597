-- The schemas, views and tables of workspaces. A table's rows are in files that its record lists.

CREATE TABLE scrim_workspace_object (
    oid BIGINT NOT NULL PRIMARY KEY,
    -- JSON, which carries a format version of its own.
    record TEXT NOT NULL
);

-- One row, which counts the commits. It is apart from scrim_revision, so that no commit makes gateways read the users.
CREATE TABLE scrim_workspace_revision (number BIGINT NOT NULL);
INSERT INTO scrim_workspace_revision (number) VALUES (0);
