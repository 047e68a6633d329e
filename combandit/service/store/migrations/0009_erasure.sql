-- 1 if the answer may quote a unit, as few do.
ALTER TABLE replays ADD COLUMN quotes_unit INTEGER NOT NULL DEFAULT 0;

UPDATE replays SET quotes_unit = 1 WHERE REPLACE(answer, 'unit', '') <> answer;

CREATE INDEX replays_quoting_units ON replays (key) WHERE quotes_unit = 1;

-- It has at most one row, which keys the fingerprints of requests that name units. An erasure deletes it.
CREATE TABLE fingerprint_secret (
    id INTEGER PRIMARY KEY,
    secret TEXT NOT NULL
);

-- Sessions whose journal or checkpoint may still hold a context that was erased.
CREATE TABLE erased_contexts (
    session $key NOT NULL,
    version BIGINT NOT NULL, -- the commit that erased it
    PRIMARY KEY (session, version)
);
