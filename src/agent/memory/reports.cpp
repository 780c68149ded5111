#include "agent/memory/memory.h"

namespace ganglion::agent::memory {
namespace {

std::string sql_time(std::string_view column) {
  return fmt::format("strftime('%Y-%m-%dT%H:%M:%fZ', {} / 1e9, 'unixepoch')", column);
}

std::string sql_flag(std::string_view column) {
  return fmt::format("json(CASE {} WHEN 1 THEN 'true' WHEN 0 THEN 'false' END)", column);
}

std::string episode_object() {
  const std::string attempts = fmt::format(
      "SELECT json_group_array(json_object('remedy', remedy, 'rules', json(rules), "
      "'predicted_relief', predicted_relief, 'collateral', collateral, 'started', {}, 'ended', {}, "
      "'outcome', a.outcome, 'observation', observation, 'relief', relief, 'helped', {}, "
      "'operator_agreed', {})) FROM (SELECT * FROM attempts WHERE episode = e.id ORDER BY number) "
      "a",
      sql_time("a.started_ns"), sql_time("a.ended_ns"), sql_flag("helped"),
      sql_flag("operator_agreed"));
  // Patching leaves out the members that are null.
  const std::string feedback = fmt::format(
      "SELECT json_group_array(json_patch('{{}}', json_object('time', {}, 'verdict', "
      "iif(was_right, 'right', 'wrong'), 'kind', nullif(f.kind, ''), 'remedy', nullif(remedy, ''), "
      "'comment', comment))) FROM feedback f WHERE episode = e.id",
      sql_time("time_ns"));
  return fmt::format(
      "json_object('version', 1, 'episode', id, 'job', job, 'key', key, 'kind', kind, 'target', "
      "target, 'started', {}, 'ended', {}, 'outcome', outcome, 'stance', stance, 'decided_by', "
      "decided_by, 'decided_where', decided_where, 'without_model', nullif(without_model, ''), "
      "'confidence', confidence, "
      "'decision_ms', decision_ms, 'explanation', explanation, 'traits', json(traits), 'evidence', "
      "json(evidence), 'notes', json(notes), 'remedies', json(remedies), 'attempts', json(({})), "
      "'feedback', json(({})), 'cases', json(cases))",
      sql_time("started_ns"), sql_time("ended_ns"), attempts, feedback);
}

Result<std::vector<std::string>> read_page(Database& database, std::string_view object,
                                           std::string_view table, const Page& page) {
  const std::string sql = fmt::format(
      "SELECT {} FROM (SELECT * FROM {} WHERE id > ? ORDER BY id {} LIMIT ?) e ORDER BY id", object,
      table, page.after ? "ASC" : "DESC");
  GANGLION_ASSIGN(const std::vector<Row> rows,
                  database.query(sql, {page.after.value_or(0),
                                       std::clamp<int64_t>(page.rows, 1, Page::kMaxRows)}));
  std::vector<std::string> objects;
  objects.reserve(rows.size());
  for (const Row& row : rows) objects.push_back(row[0].text());
  return objects;
}

}  // namespace

Result<std::vector<std::string>> Memory::episodes_json(const Page& page) {
  const std::lock_guard lock(mutex_);
  return read_page(database_, episode_object(), "episodes", page);
}

Result<std::vector<std::string>> Memory::audit_json(const Page& page) {
  const std::lock_guard lock(mutex_);
  return read_page(database_, "json_set(json, '$.id', id)", "audit", page);
}

Result<std::string> Memory::totals_json() {
  const std::lock_guard lock(mutex_);
  GANGLION_ASSIGN(const Value totals,
                  database_.value("SELECT json_object('version', user_version, 'episodes', (SELECT "
                                  "count(*) FROM episodes), 'audit_entries', (SELECT count(*) FROM "
                                  "audit), 'bytes', page_count * page_size) FROM "
                                  "pragma_user_version, pragma_page_count, pragma_page_size"));
  return totals.text();
}

}  // namespace ganglion::agent::memory
