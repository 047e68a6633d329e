-- The tables `visitors` and `arms` now hold only what schema 2 stored, until it has been counted into these.
-- A `sums` is a list of whole numbers of any size, so that what was added can be taken back exactly.

-- What one commit changed in one unit's visits. These rows are soon added to the next two tables, and deleted.
CREATE TABLE visit_changes (
    session $key NOT NULL,
    version BIGINT NOT NULL,
    unit $key NOT NULL, -- an id in `unit_sums`
    experiment INTEGER NOT NULL,
    holdout INTEGER NOT NULL,
    sums TEXT NOT NULL,
    PRIMARY KEY (session, version, unit)
) $clustered;

-- An id is the session's key, and a digest of the experiment's number and the unit.
CREATE TABLE unit_sums (
    id $key PRIMARY KEY,
    holdout INTEGER NOT NULL,
    sums TEXT NOT NULL
) $clustered;

CREATE TABLE arm_sums (
    session $key NOT NULL,
    experiment INTEGER NOT NULL,
    holdout INTEGER NOT NULL,
    sums TEXT NOT NULL,
    PRIMARY KEY (session, experiment, holdout)
) $clustered;

DROP INDEX visitors_by_due;

-- Whole multiples of 1,024 are summed here, so that a huge reward rounds nothing away from `reward`.
ALTER TABLE timeline ADD COLUMN large_reward DOUBLE PRECISION NOT NULL DEFAULT 0;
