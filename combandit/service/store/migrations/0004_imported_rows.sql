-- The tables `import_parts` and `import_marks` now hold only what schema 2 stored, until it is moved here.

-- Some rows of one file, which one commit added. An id is the import's, and then the part's number.
CREATE TABLE imported_rows (
    id $key PRIMARY KEY,
    space $key NOT NULL, -- only rows in one space can repeat each other
    low BIGINT NOT NULL, -- the range of the keys' orders
    high BIGINT NOT NULL,
    size INTEGER NOT NULL,
    counted INTEGER NOT NULL, -- 0 for rows that another import counts
    keys TEXT NOT NULL, -- 16 bytes a row, in base64
    body TEXT NOT NULL
);

CREATE INDEX imported_rows_by_range ON imported_rows (space, counted, high, low);

-- Counts the commits that changed a session's `imported_rows`.
CREATE TABLE import_versions (
    session $key PRIMARY KEY,
    version BIGINT NOT NULL
);
