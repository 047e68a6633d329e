-- A session's document: part -1 has its settings, and each other part a page of its items. In `definitions`,
-- only a session of schema 2 still has its document, until its first change.
CREATE TABLE document_parts (
    session $key NOT NULL,
    part INTEGER NOT NULL,
    revision BIGINT NOT NULL, -- the one that last wrote it
    body TEXT NOT NULL,
    PRIMARY KEY (session, part)
);

$if_shared CREATE INDEX document_parts_by_revision ON document_parts (session, revision);
