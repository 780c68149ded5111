CREATE TABLE episodes (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  job TEXT NOT NULL, key TEXT NOT NULL, kind TEXT NOT NULL, target TEXT NOT NULL,
  started_ns INTEGER NOT NULL, ended_ns INTEGER, outcome TEXT NOT NULL,
  stance TEXT NOT NULL, decided_by TEXT NOT NULL, without_model TEXT NOT NULL,
  confidence REAL, decision_ms REAL, explanation TEXT NOT NULL,
  traits TEXT NOT NULL, evidence TEXT NOT NULL, notes TEXT NOT NULL, remedies TEXT NOT NULL,
  prefixes TEXT NOT NULL, cases TEXT NOT NULL);
CREATE INDEX episodes_by_kind ON episodes (kind, id);
CREATE TABLE attempts (
  episode INTEGER NOT NULL REFERENCES episodes ON DELETE CASCADE, number INTEGER NOT NULL,
  remedy TEXT NOT NULL, rules TEXT NOT NULL, predicted_relief REAL, collateral REAL,
  started_ns INTEGER NOT NULL, ended_ns INTEGER, outcome TEXT NOT NULL, observation TEXT NOT NULL,
  relief REAL, helped INTEGER, operator_agreed INTEGER,
  PRIMARY KEY (episode, number));
CREATE TABLE feedback (
  episode INTEGER PRIMARY KEY REFERENCES episodes ON DELETE CASCADE, time_ns INTEGER NOT NULL,
  was_right INTEGER NOT NULL, kind TEXT NOT NULL, remedy TEXT NOT NULL, comment TEXT NOT NULL);
CREATE TABLE rules (
  interface TEXT NOT NULL, back_end TEXT NOT NULL, id TEXT NOT NULL, label TEXT NOT NULL,
  episode INTEGER NOT NULL, life_seconds REAL NOT NULL,
  PRIMARY KEY (interface, back_end, id));
CREATE TABLE allowed (
  interface TEXT NOT NULL, back_end TEXT NOT NULL, owner TEXT NOT NULL,
  direction TEXT NOT NULL, prefix TEXT NOT NULL);
CREATE TABLE baselines (job TEXT PRIMARY KEY, saved_ns INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE audit (
  id INTEGER PRIMARY KEY AUTOINCREMENT, time_ns INTEGER NOT NULL, event TEXT NOT NULL,
  episode INTEGER, json TEXT NOT NULL);
INSERT INTO episodes VALUES (1, 'defence', 'snmp', 'udp_amplification', '10.10.10.10',
  1700000000000000000, NULL, 'in_force', 'act', 'model', '', 0.97, 41.5, 'It is reflected.',
  '["snmp"]', '["9,000 packets a second"]', '[]', '[{"name":"drop"}]', '10.10.10.10', '[]');
INSERT INTO attempts VALUES (1, 1, 'drop', '[]', 0.99, 0.0, 1700000000100000000, NULL, 'in_force',
  'stopped all of it', 1.0, 1, NULL);
INSERT INTO feedback VALUES (1, 1700000009000000000, 1, '', '', 'well done');
INSERT INTO rules VALUES ('eth0', 'xdp', '5b0c1f0f6f0e3a11',
  'drop 0 dst host 10.10.10.10 and udp src port 161', 1, 30.0);
INSERT INTO allowed VALUES ('', '', 'operator', 'from', '192.0.2.0/24');
INSERT INTO baselines VALUES ('defence', 1700000000000000000, X'6100ff');
INSERT INTO audit VALUES (1, 1699999990000000000, 'ready', NULL, '{"event":"ready"}');
