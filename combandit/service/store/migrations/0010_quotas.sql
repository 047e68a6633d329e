-- A counter's key is its quota's number, a colon, and its group.
CREATE TABLE quota_counts (
    session $key NOT NULL,
    counter $key NOT NULL,
    version BIGINT NOT NULL, -- the commit that last changed it, by which replicas fetch what they lack
    start DOUBLE PRECISION NOT NULL, -- when its plan began: with its period, or with a change of its terms
    used DOUBLE PRECISION NOT NULL, -- in its period
    base DOUBLE PRECISION NOT NULL, -- the part of `used` from before `start`
    forgiven DOUBLE PRECISION NOT NULL, -- what its share need not make up for
    size DOUBLE PRECISION NOT NULL, -- where rewards are counted, a recent mean of one
    PRIMARY KEY (session, counter)
) $clustered;

CREATE INDEX quota_counts_by_version ON quota_counts (session, version);

-- An id is a unit, written as in `decisions`. The body maps a quota's number to the start of a period, and the use of each counter in it.
CREATE TABLE quota_units (
    id $key PRIMARY KEY,
    expires DOUBLE PRECISION, -- NULL if one of its counts is for good
    body TEXT NOT NULL
) $clustered;

CREATE INDEX quota_units_by_expiry ON quota_units (expires) WHERE expires IS NOT NULL;
