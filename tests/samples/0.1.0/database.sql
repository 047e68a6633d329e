BEGIN TRANSACTION;
CREATE TABLE api_keys (
    name TEXT PRIMARY KEY,
    role TEXT NOT NULL,
    digest TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL
);
INSERT INTO "api_keys" VALUES('dashboard','viewer','5b2036dae08aec9cec3123c28883c9dd961abd9a49e3ae9339632f2a352a0874',1800000000.00001);
CREATE TABLE arms (
    session TEXT NOT NULL,
    experiment INTEGER NOT NULL,
    holdout INTEGER NOT NULL,
    waiting BIGINT NOT NULL,
    units BIGINT NOT NULL,
    total DOUBLE PRECISION NOT NULL,
    squares DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (session, experiment, holdout)
) WITHOUT ROWID;
INSERT INTO "arms" VALUES('87a5348a77b6',0,0,0,4,0.0,0.0);
INSERT INTO "arms" VALUES('87a5348a77b6',0,1,1,2,1.0,1.0);
CREATE TABLE arrivals (
    session TEXT PRIMARY KEY,
    token TEXT NOT NULL,
    touched DOUBLE PRECISION NOT NULL
);
CREATE TABLE decisions (
    id TEXT PRIMARY KEY,
    unit TEXT, -- the session's key and a digest of the unit
    due DOUBLE PRECISION, -- NULL once closed
    body TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "decisions" VALUES('065b66ba473a6651764334c63db928086b10753f4',NULL,NULL,'{"id":"065b66ba473a6651764334c63db928086b10753f4","created":1800001000.0006108,"expires":1800001600.0006108,"items":[0,1],"solver":"group-caps","default":0.0,"rewards":{"0":1.0,"1":null},"closed":true}');
INSERT INTO "decisions" VALUES('065b66ba473a6651764334c956dd67b01ea86010a',NULL,NULL,'{"id":"065b66ba473a6651764334c956dd67b01ea86010a","created":1800001000.000661,"expires":1800001600.000661,"items":[3,2],"solver":"group-caps","default":0.0,"closed":true,"void":true}');
INSERT INTO "decisions" VALUES('065b66ba473a6651764334cc78eeb5f09095d65e1',NULL,NULL,'{"id":"065b66ba473a6651764334cc78eeb5f09095d65e1","created":1800001000.000711,"expires":1800001600.000711,"items":[2,0],"solver":"group-caps","default":0.0,"rewards":{"0":0.0,"2":1.0},"imported":[0,2],"closed":true}');
INSERT INTO "decisions" VALUES('065b66ba473a6651764334d493e5d3126a7a793ff','065b66ba473ad9f9f463211e0927f2c3ebf4',1.80000160000084114073e+09,'{"id":"065b66ba473a6651764334d493e5d3126a7a793ff","created":1800001000.0008411,"expires":1800001600.0008411,"items":[1,0],"solver":"top-k","default":0.0,"unit":"ann"}');
INSERT INTO "decisions" VALUES('87a5348a77b6665172898808c3e909d4cef8a913c','87a5348a77b6e27d0572699fd8f93a72ea9e',NULL,'{"id":"87a5348a77b6665172898808c3e909d4cef8a913c","created":1800000000.0001402,"expires":1800000600.0001402,"items":[2,3],"solver":"top-k","default":0.0,"unit":"u0","context":{"device":"phone","age":41.5},"slots":[0,1],"age":1.1014938354492188e-10,"experiment":0,"holdout":true,"rewards":{"2":1.0},"closed":true}');
INSERT INTO "decisions" VALUES('87a5348a77b666517289880dc423ff13d199dd7cd','87a5348a77b6b35b1c35d86e27a9f1d3cb18',NULL,'{"id":"87a5348a77b666517289880dc423ff13d199dd7cd","created":1800000000.0002203,"expires":1800000600.0002203,"items":[3,2],"solver":"top-k","default":0.0,"unit":"u1","context":{"device":"phone","age":41.5},"slots":[0,1],"age":1.9025802612304687e-10,"experiment":0,"rewards":{"2":0.0},"closed":true}');
INSERT INTO "decisions" VALUES('87a5348a77b6665172898811880fdd271f884da4c','87a5348a77b665c8a112e5a02f571027d7b7',NULL,'{"id":"87a5348a77b6665172898811880fdd271f884da4c","created":1800000000.0002804,"expires":1800000600.0002804,"items":[3,2],"solver":"top-k","default":0.0,"unit":"u2","context":{"device":"phone","age":41.5},"slots":[0,1],"age":2.503395080566406e-10,"experiment":0,"rewards":{"2":0.0},"closed":true}');
INSERT INTO "decisions" VALUES('87a5348a77b666517289881548cf81789e0b797fe','87a5348a77b6e968344da55cd395be164135',NULL,'{"id":"87a5348a77b666517289881548cf81789e0b797fe","created":1800000000.0003405,"expires":1800000600.0003405,"items":[3,2],"solver":"top-k","default":0.0,"unit":"u3","context":{"device":"phone","age":41.5},"slots":[0,1],"age":3.1042098999023437e-10,"experiment":0,"holdout":true,"rewards":{"2":0.0},"closed":true}');
INSERT INTO "decisions" VALUES('87a5348a77b6665172898819013d99f92ffd828c4','87a5348a77b621458f8b0a71a38d6029d2d7',NULL,'{"id":"87a5348a77b6665172898819013d99f92ffd828c4","created":1800000000.0004005,"expires":1800000600.0004005,"items":[3,2],"solver":"top-k","default":0.0,"unit":"u4","context":{"device":"phone","age":41.5},"slots":[0,1],"age":3.7050247192382814e-10,"experiment":0,"rewards":{"2":0.0},"closed":true}');
INSERT INTO "decisions" VALUES('87a5348a77b666517289881cc9a7690be84f67c64','87a5348a77b6ceb456c323e9e40c45840957',NULL,'{"id":"87a5348a77b666517289881cc9a7690be84f67c64","created":1800000000.0004606,"expires":1800000600.0004606,"items":[3,2],"solver":"top-k","default":0.0,"unit":"u5","context":{"device":"phone","age":41.5},"slots":[0,1],"age":4.305839538574219e-10,"experiment":0,"rewards":{"2":0.0},"closed":true}');
INSERT INTO "decisions" VALUES('87a5348a77b66651764334c3105dcef91a39ca0ac','87a5348a77b6ee354600b711b08fb76166ef',1.8000016000005607605e+09,'{"id":"87a5348a77b66651764334c3105dcef91a39ca0ac","created":1800001000.0005608,"expires":1800001600.0005608,"items":[3,2],"solver":"top-k","default":0.0,"unit":"zoë","context":{"device":"phone","age":41.5},"slots":[0,1],"age":0.001000000530719757,"experiment":0,"holdout":true}');
CREATE TABLE definitions (
    session TEXT PRIMARY KEY,
    body TEXT NOT NULL
);
INSERT INTO "definitions" VALUES('87a5348a77b6','{"document":{"id":"rich","items":[{"id":"i0","attributes":{"brand":"b0","price":1},"retired":false,"prior":null},{"id":"i1","attributes":{"brand":"b1","price":2},"retired":false,"prior":null},{"id":"i2","attributes":{"brand":"b2","price":3},"retired":false,"prior":null},{"id":"i3","attributes":{"brand":"b0","price":4},"retired":false,"prior":null}],"actions":{"rules":[],"slots":["left","right"],"kind":"subset","size":null},"policy":{"name":"auto","prior":null,"lambda":null},"rewards":{"kind":"binary","low":null,"high":null,"sigma":null,"window":600.0,"default":0.0,"combine":"first"},"goal":"maximize","solver":"auto","seed":7,"time_limit":0.1,"half_life":1000000.0,"features":{"device":"categorical","age":"numeric"},"slot_effects":null,"holdout":{"share":0.4,"items":null,"horizon":900.0}},"first_digest":"2151160e95dcddc74d6ecc77c130674a7a51f4a2f87822a17a304f643846f439","largest":2,"salt":"7 rich","experiment":0,"longest_window":600.0,"layouts":[{"features":{"device":"categorical","age":"numeric"},"slots":["left","right"]}],"changed_at":1800000000.00003,"age_at_change":0.0}');
INSERT INTO "definitions" VALUES('065b66ba473a','{"document":{"id":"plain","items":[{"id":"i0","attributes":{"brand":"b0","price":1},"retired":false,"prior":null},{"id":"i1","attributes":{"brand":"b1","price":2},"retired":false,"prior":null},{"id":"i2","attributes":{"brand":"b2","price":3},"retired":false,"prior":null},{"id":"i3","attributes":{"brand":"b0","price":4},"retired":true,"prior":null}],"actions":{"rules":[{"name":"one a brand","min":null,"max":1.0,"sum":null,"terms":null,"where":null,"items":null,"per":"brand"}],"slots":null,"kind":"subset","size":2},"policy":{"name":"auto","prior":null,"lambda":null},"rewards":{"kind":"binary","low":null,"high":null,"sigma":null,"window":600.0,"default":0.0,"combine":"first"},"goal":"maximize","solver":"auto","seed":null,"time_limit":0.1,"half_life":null,"features":{},"slot_effects":null,"holdout":null},"first_digest":"3087db1f2a921941cca92afb3057f60298a2c2a3c277aeb82e0880209f90c518","largest":2,"salt":"065b66ba473a","experiment":0,"longest_window":600.0,"layouts":[{"features":{},"slots":null}],"changed_at":1800001000.000801,"age_at_change":0.0}');
CREATE TABLE import_marks (
    id TEXT PRIMARY KEY,
    decision TEXT -- where a row that names only a unit was credited
) WITHOUT ROWID;
INSERT INTO "import_marks" VALUES('065b66ba473a2870849b921d5b866b1ff3ad0',NULL);
INSERT INTO "import_marks" VALUES('065b66ba473a4b0e0c913e19fda0a47c460d0',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000000',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000001',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000002',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000003',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000004',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000005',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000006',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000007',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000008',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000009',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b480000000a',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b480000000b',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b480000000c',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b480000000d',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b480000000e',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b480000000f',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000010',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000011',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000012',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000013',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000014',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000015',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000016',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000017',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000018',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000019',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b480000001a',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b480000001b',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b480000001c',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b480000001d',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b480000001e',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b480000001f',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000020',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000021',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000022',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000023',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000024',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000025',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000026',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000027',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000028',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b4800000029',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b480000002a',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b480000002b',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b480000002c',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b480000002d',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b480000002e',NULL);
INSERT INTO "import_marks" VALUES('87a5348a77b61fbb987062bc38534b480000002f',NULL);
CREATE TABLE import_parts (
    id TEXT PRIMARY KEY,
    body TEXT NOT NULL
);
INSERT INTO "import_parts" VALUES('87a5348a77b60000000100000001','{"layout":0,"marks":["87a5348a77b61fbb987062bc38534b4800000000","87a5348a77b61fbb987062bc38534b4800000001","87a5348a77b61fbb987062bc38534b4800000002","87a5348a77b61fbb987062bc38534b4800000003","87a5348a77b61fbb987062bc38534b4800000004","87a5348a77b61fbb987062bc38534b4800000005","87a5348a77b61fbb987062bc38534b4800000006","87a5348a77b61fbb987062bc38534b4800000007","87a5348a77b61fbb987062bc38534b4800000008","87a5348a77b61fbb987062bc38534b4800000009","87a5348a77b61fbb987062bc38534b480000000a","87a5348a77b61fbb987062bc38534b480000000b","87a5348a77b61fbb987062bc38534b480000000c","87a5348a77b61fbb987062bc38534b480000000d","87a5348a77b61fbb987062bc38534b480000000e","87a5348a77b61fbb987062bc38534b480000000f","87a5348a77b61fbb987062bc38534b4800000010","87a5348a77b61fbb987062bc38534b4800000011","87a5348a77b61fbb987062bc38534b4800000012","87a5348a77b61fbb987062bc38534b4800000013","87a5348a77b61fbb987062bc38534b4800000014","87a5348a77b61fbb987062bc38534b4800000015","87a5348a77b61fbb987062bc38534b4800000016","87a5348a77b61fbb987062bc38534b4800000017","87a5348a77b61fbb987062bc38534b4800000018","87a5348a77b61fbb987062bc38534b4800000019","87a5348a77b61fbb987062bc38534b480000001a","87a5348a77b61fbb987062bc38534b480000001b","87a5348a77b61fbb987062bc38534b480000001c","87a5348a77b61fbb987062bc38534b480000001d","87a5348a77b61fbb987062bc38534b480000001e","87a5348a77b61fbb987062bc38534b480000001f","87a5348a77b61fbb987062bc38534b4800000020","87a5348a77b61fbb987062bc38534b4800000021","87a5348a77b61fbb987062bc38534b4800000022","87a5348a77b61fbb987062bc38534b4800000023","87a5348a77b61fbb987062bc38534b4800000024","87a5348a77b61fbb987062bc38534b4800000025","87a5348a77b61fbb987062bc38534b4800000026","87a5348a77b61fbb987062bc38534b4800000027","87a5348a77b61fbb987062bc38534b4800000028","87a5348a77b61fbb987062bc38534b4800000029","87a5348a77b61fbb987062bc38534b480000002a","87a5348a77b61fbb987062bc38534b480000002b","87a5348a77b61fbb987062bc38534b480000002c","87a5348a77b61fbb987062bc38534b480000002d","87a5348a77b61fbb987062bc38534b480000002e","87a5348a77b61fbb987062bc38534b480000002f"],"observations":[[0,1.0,2.002716064453125e-11,0,{"device":"phone","age":30.0}],[0,1.0,2.002716064453125e-11,1,{"device":"phone","age":30.0}],[0,1.0,2.002716064453125e-11,0,{"device":"phone","age":30.0}],[0,1.0,2.002716064453125e-11,1,{"device":"phone","age":30.0}],[0,1.0,2.002716064453125e-11,0,{"device":"phone","age":30.0}],[0,1.0,2.002716064453125e-11,1,{"device":"phone","age":30.0}],[0,1.0,2.002716064453125e-11,0,{"device":"phone","age":30.0}],[0,1.0,2.002716064453125e-11,1,{"device":"phone","age":30.0}],[0,1.0,2.002716064453125e-11,0,{"device":"phone","age":30.0}],[0,1.0,2.002716064453125e-11,1,{"device":"phone","age":30.0}],[0,1.0,2.002716064453125e-11,0,{"device":"phone","age":30.0}],[0,1.0,2.002716064453125e-11,1,{"device":"phone","age":30.0}],[1,0.0,2.002716064453125e-11,0,{"device":"phone","age":30.0}],[1,0.0,2.002716064453125e-11,1,{"device":"phone","age":30.0}],[1,0.0,2.002716064453125e-11,0,{"device":"phone","age":30.0}],[1,0.0,2.002716064453125e-11,1,{"device":"phone","age":30.0}],[1,0.0,2.002716064453125e-11,0,{"device":"phone","age":30.0}],[1,0.0,2.002716064453125e-11,1,{"device":"phone","age":30.0}],[1,0.0,2.002716064453125e-11,0,{"device":"phone","age":30.0}],[1,0.0,2.002716064453125e-11,1,{"device":"phone","age":30.0}],[1,0.0,2.002716064453125e-11,0,{"device":"phone","age":30.0}],[1,0.0,2.002716064453125e-11,1,{"device":"phone","age":30.0}],[1,0.0,2.002716064453125e-11,0,{"device":"phone","age":30.0}],[1,0.0,2.002716064453125e-11,1,{"device":"phone","age":30.0}],[0,0.0,2.002716064453125e-11,0,{"device":"desk","age":30.0}],[0,0.0,2.002716064453125e-11,1,{"device":"desk","age":30.0}],[0,0.0,2.002716064453125e-11,0,{"device":"desk","age":30.0}],[0,0.0,2.002716064453125e-11,1,{"device":"desk","age":30.0}],[0,0.0,2.002716064453125e-11,0,{"device":"desk","age":30.0}],[0,0.0,2.002716064453125e-11,1,{"device":"desk","age":30.0}],[0,0.0,2.002716064453125e-11,0,{"device":"desk","age":30.0}],[0,0.0,2.002716064453125e-11,1,{"device":"desk","age":30.0}],[0,0.0,2.002716064453125e-11,0,{"device":"desk","age":30.0}],[0,0.0,2.002716064453125e-11,1,{"device":"desk","age":30.0}],[0,0.0,2.002716064453125e-11,0,{"device":"desk","age":30.0}],[0,0.0,2.002716064453125e-11,1,{"device":"desk","age":30.0}],[1,1.0,2.002716064453125e-11,0,{"device":"desk","age":30.0}],[1,1.0,2.002716064453125e-11,1,{"device":"desk","age":30.0}],[1,1.0,2.002716064453125e-11,0,{"device":"desk","age":30.0}],[1,1.0,2.002716064453125e-11,1,{"device":"desk","age":30.0}],[1,1.0,2.002716064453125e-11,0,{"device":"desk","age":30.0}],[1,1.0,2.002716064453125e-11,1,{"device":"desk","age":30.0}],[1,1.0,2.002716064453125e-11,0,{"device":"desk","age":30.0}],[1,1.0,2.002716064453125e-11,1,{"device":"desk","age":30.0}],[1,1.0,2.002716064453125e-11,0,{"device":"desk","age":30.0}],[1,1.0,2.002716064453125e-11,1,{"device":"desk","age":30.0}],[1,1.0,2.002716064453125e-11,0,{"device":"desk","age":30.0}],[1,1.0,2.002716064453125e-11,1,{"device":"desk","age":30.0}]],"changes":[]}');
INSERT INTO "import_parts" VALUES('065b66ba473a0000000100000001','{"layout":0,"marks":["065b66ba473a2870849b921d5b866b1ff3ad0","065b66ba473a4b0e0c913e19fda0a47c460d0"],"observations":[],"changes":[{"decision":"065b66ba473a6651764334cc78eeb5f09095d65e1","item":0,"value":0.0,"before":null,"after":0.0,"first":true,"closed_it":false,"made_late":false},{"decision":"065b66ba473a6651764334cc78eeb5f09095d65e1","item":2,"value":1.0,"before":null,"after":1.0,"first":true,"closed_it":true,"made_late":false}]}');
CREATE TABLE imports (
    id TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    body TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "imports" VALUES('065b66ba473a00000001','3316cfa91717ffbc82f81304b2f8c760','{"number":1,"name":"","label":"","digest":"3316cfa91717ffbc82f81304b2f8c760","kind":"rewards","created":1800001000.000741,"state":"done","rows":2,"blank":0,"refused":0,"pending":0,"imported":2,"reward":1.0,"parts":1}');
INSERT INTO "imports" VALUES('87a5348a77b600000001','1fbb987062bc38534b486fc9fef5fdb7','{"number":1,"name":"","label":"","digest":"1fbb987062bc38534b486fc9fef5fdb7","kind":"history","created":1800000000.00006,"state":"done","rows":48,"blank":0,"refused":0,"pending":0,"imported":48,"reward":24.0,"parts":1}');
CREATE TABLE migrations (version INTEGER PRIMARY KEY);
INSERT INTO "migrations" VALUES(1);
INSERT INTO "migrations" VALUES(2);
CREATE TABLE replays (
    key TEXT PRIMARY KEY,
    created DOUBLE PRECISION NOT NULL,
    fingerprint TEXT NOT NULL,
    answer TEXT NOT NULL
);
INSERT INTO "replays" VALUES('first',1.80000100000085115434e+09,'7feec0a2de5a8f39e7b44d716dc3d0eb6307889639fd9a48ff4803692f2e3dfb','{"decision":"065b66ba473a6651764334d493e5d3126a7a793ff","items":["i1","i0"],"optimal":true,"gap":0.0,"solver":"top-k","short":false,"expires_at":"2027-01-15T08:26:40.000841Z","reused":false,"holdout":false}');
CREATE TABLE sessions (
    key TEXT PRIMARY KEY,
    id TEXT UNIQUE, -- NULL once deleted, until the session's other rows are gone
    created DOUBLE PRECISION NOT NULL,
    revision BIGINT NOT NULL,
    version BIGINT NOT NULL,
    starts BIGINT NOT NULL,
    epoch DOUBLE PRECISION NOT NULL,
    rounds BIGINT NOT NULL,
    decisions BIGINT NOT NULL,
    open_decisions BIGINT NOT NULL,
    late_decisions BIGINT NOT NULL,
    last_decision DOUBLE PRECISION,
    last_reward DOUBLE PRECISION
) WITHOUT ROWID;
INSERT INTO "sessions" VALUES('065b66ba473a','plain',1.80000100000058078763e+09,1,8,0,0.0,4,4,1,0,1.80000100000084114074e+09,1.8000010000007810592e+09);
INSERT INTO "sessions" VALUES('87a5348a77b6','rich',1800000000.00003,0,16,0,0.0,4,7,1,0,1.80000100000056076051e+09,1.8000000000004806518e+09);
CREATE TABLE statistics (
    session TEXT NOT NULL,
    layer TEXT NOT NULL,
    item INTEGER NOT NULL,
    version BIGINT NOT NULL,
    count DOUBLE PRECISION NOT NULL,
    total DOUBLE PRECISION NOT NULL,
    squares DOUBLE PRECISION NOT NULL,
    observed DOUBLE PRECISION NOT NULL,
    selected DOUBLE PRECISION NOT NULL,
    pending DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (session, layer, item)
) WITHOUT ROWID;
INSERT INTO "statistics" VALUES('065b66ba473a','',0,8,2.0,1.0,1.0,2.0,3.0,1.0);
INSERT INTO "statistics" VALUES('065b66ba473a','',1,8,0.0,0.0,0.0,0.0,2.0,1.0);
INSERT INTO "statistics" VALUES('065b66ba473a','',2,6,1.0,1.0,1.0,1.0,1.0,0.0);
INSERT INTO "statistics" VALUES('065b66ba473a','',3,4,0.0,0.0,0.0,0.0,0.0,0.0);
INSERT INTO "statistics" VALUES('87a5348a77b6','',0,1,2.4000000000333155726e+01,1.20000000001665849678e+01,1.20000000001665849678e+01,24.0,0.0,0.0);
INSERT INTO "statistics" VALUES('87a5348a77b6','',1,1,2.4000000000333155726e+01,1.20000000001665849678e+01,1.20000000001665849678e+01,24.0,0.0,0.0);
INSERT INTO "statistics" VALUES('87a5348a77b6','',2,16,6.00000000115218767859e+00,1.00000000007634981535e+00,1.00000000007634981535e+00,6.0,7.0,1.0);
INSERT INTO "statistics" VALUES('87a5348a77b6','',3,16,6.00000000115218767859e+00,0.0,0.0,6.0,7.0,1.0);
INSERT INTO "statistics" VALUES('87a5348a77b6','465c6e41=1126,38bf7eb1=262@7a67e768',0,1,6.00000000008329159584e+00,0.0,0.0,6.0,0.0,0.0);
INSERT INTO "statistics" VALUES('87a5348a77b6','465c6e41=1126,38bf7eb1=262@7a67e768',1,1,6.00000000008329159584e+00,6.00000000008329159584e+00,6.00000000008329159584e+00,6.0,0.0,0.0);
INSERT INTO "statistics" VALUES('87a5348a77b6','465c6e41=1126,38bf7eb1=262@b4ca7514',0,1,6.00000000008329159584e+00,0.0,0.0,6.0,0.0,0.0);
INSERT INTO "statistics" VALUES('87a5348a77b6','465c6e41=1126,38bf7eb1=262@b4ca7514',1,1,6.00000000008329159584e+00,6.00000000008329159584e+00,6.00000000008329159584e+00,6.0,0.0,0.0);
INSERT INTO "statistics" VALUES('87a5348a77b6','465c6e41=2013,38bf7eb1=262@7a67e768',0,1,6.00000000008329159584e+00,6.00000000008329159584e+00,6.00000000008329159584e+00,6.0,0.0,0.0);
INSERT INTO "statistics" VALUES('87a5348a77b6','465c6e41=2013,38bf7eb1=262@7a67e768',1,1,6.00000000008329159584e+00,0.0,0.0,6.0,0.0,0.0);
INSERT INTO "statistics" VALUES('87a5348a77b6','465c6e41=2013,38bf7eb1=262@b4ca7514',0,1,6.00000000008329159584e+00,6.00000000008329159584e+00,6.00000000008329159584e+00,6.0,0.0,0.0);
INSERT INTO "statistics" VALUES('87a5348a77b6','465c6e41=2013,38bf7eb1=262@b4ca7514',1,1,6.00000000008329159584e+00,0.0,0.0,6.0,0.0,0.0);
INSERT INTO "statistics" VALUES('87a5348a77b6','465c6e41=2013,38bf7eb1=264@7a67e768',2,14,1.00000000007634981535e+00,1.00000000007634981535e+00,1.00000000007634981535e+00,1.0,0.0,0.0);
INSERT INTO "statistics" VALUES('87a5348a77b6','465c6e41=2013,38bf7eb1=264@7a67e768',3,14,5.0000000010758371971e+00,0.0,0.0,5.0,0.0,0.0);
INSERT INTO "statistics" VALUES('87a5348a77b6','465c6e41=2013,38bf7eb1=264@b4ca7514',2,14,5.0000000010758371971e+00,0.0,0.0,5.0,0.0,0.0);
INSERT INTO "statistics" VALUES('87a5348a77b6','465c6e41=2013,38bf7eb1=264@b4ca7514',3,14,1.00000000007634981535e+00,0.0,0.0,1.0,0.0,0.0);
CREATE TABLE timeline (
    session TEXT NOT NULL,
    instant BIGINT NOT NULL,
    holdout INTEGER NOT NULL,
    decisions BIGINT NOT NULL,
    reward DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (session, instant, holdout)
) WITHOUT ROWID;
INSERT INTO "timeline" VALUES('065b66ba473a',1800001000,0,2,2.0);
INSERT INTO "timeline" VALUES('87a5348a77b6',1800000000,0,4,0.0);
INSERT INTO "timeline" VALUES('87a5348a77b6',1800000000,1,2,1.0);
CREATE TABLE visitors (
    id TEXT PRIMARY KEY,
    experiment INTEGER NOT NULL,
    holdout INTEGER NOT NULL,
    due DOUBLE PRECISION, -- NULL once entered in `arms`
    total DOUBLE PRECISION NOT NULL
) WITHOUT ROWID;
INSERT INTO "visitors" VALUES('87a5348a77b65d9f7beb3620a9709f5c0810',0,1,NULL,0.0);
INSERT INTO "visitors" VALUES('87a5348a77b671c10e2801f91d267fb3ae6a',0,0,NULL,0.0);
INSERT INTO "visitors" VALUES('87a5348a77b69da12670bc96daa6803589b4',0,1,1.80000190000056076045e+09,0.0);
INSERT INTO "visitors" VALUES('87a5348a77b69f04eebec526987094e70ebb',0,0,NULL,0.0);
INSERT INTO "visitors" VALUES('87a5348a77b6dc376efb30eee7feb0d78ef3',0,1,NULL,1.0);
INSERT INTO "visitors" VALUES('87a5348a77b6ececca7334537dd9de29eca0',0,0,NULL,0.0);
INSERT INTO "visitors" VALUES('87a5348a77b6f576d22cf00d152ea98dbf13',0,0,NULL,0.0);
CREATE INDEX decisions_by_unit ON decisions (unit, id) WHERE unit IS NOT NULL;
CREATE INDEX decisions_by_due ON decisions (due) WHERE due IS NOT NULL;
CREATE INDEX visitors_by_due ON visitors (due) WHERE due IS NOT NULL;
CREATE INDEX replays_by_age ON replays (created);
COMMIT;
