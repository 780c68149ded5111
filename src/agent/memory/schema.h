#pragma once

#include <array>
#include <string_view>

namespace ganglion::agent::memory {

// Step N takes a file from version N to N + 1. Never change one that has been released: add one.
// Times are nanoseconds since the Unix epoch, and lists are JSON.
constexpr std::array<std::string_view, 2> kMigrations{R"(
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
)",
                                                      R"(
ALTER TABLE episodes ADD COLUMN decided_where TEXT NOT NULL DEFAULT 'local';
)"};

}  // namespace ganglion::agent::memory
