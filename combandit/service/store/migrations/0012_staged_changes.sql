-- A large change writes its pages ahead of the commit that makes them count, beside those that they replace.
ALTER TABLE document_parts RENAME TO earlier_parts;

CREATE TABLE document_parts (
    session $key NOT NULL,
    part INTEGER NOT NULL,
    revision BIGINT NOT NULL, -- the one that wrote it
    body TEXT NOT NULL,
    PRIMARY KEY (session, part, revision)
);

INSERT INTO document_parts SELECT session, part, revision, body FROM earlier_parts;

DROP TABLE earlier_parts;

-- The condition always holds. It keeps the planner from using this index to look for one part.
$if_shared CREATE INDEX document_parts_by_revision ON document_parts (session, revision) WHERE revision >= 0;

-- While a session has a row here, only the holder of the token may change its document.
CREATE TABLE leases (
    session $key PRIMARY KEY,
    token TEXT NOT NULL,
    renewals BIGINT NOT NULL
);
