-- The tables `visitors` and `arms` now hold only what schema 2 stored, until it has been counted into these.
-- A `sums` is a list of whole numbers of any size, so that what was added can be taken back exactly.

-- What one commit changed in its units' visits. These rows are soon added to the next two tables, and deleted.
CREATE TABLE visit_changes (
    id $key PRIMARY KEY, -- the session's key, its version when the commit began, and a random number
    units INTEGER NOT NULL,
    body TEXT NOT NULL -- a line for each unit: its id in `unit_sums`, the experiment, the arm, and the sums
);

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
