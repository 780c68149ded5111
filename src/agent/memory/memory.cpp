#include "agent/memory/memory.h"

#include <set>

#include "agent/memory/schema.h"
#include "base/text.h"

namespace ganglion::agent::memory {
namespace {

// Every address that the episode or one of its rules is about, for `ask`.
std::string prefix_column(const Episode& episode) {
  constexpr size_t kMaxPrefixes = 1024;
  const std::vector<nic::Prefix> targets = prefixes_in(episode.concern.target);
  std::set<nic::Prefix> all(targets.begin(), targets.end());
  const auto add = [&](const Remedy& remedy) {
    for (const Step& step : remedy.steps) {
      if (all.size() >= kMaxPrefixes) return;
      for (const nic::Prefix& prefix : prefixes_of(step.rule.match)) all.insert(prefix);
    }
  };
  for (const Attempt& attempt : episode.attempts) add(attempt.remedy);
  for (const Remedy& remedy : episode.concern.remedies) add(remedy);
  return joined(prefix_texts(std::vector(all.begin(), all.end())), " ");
}

std::string cases_of(std::string_view lines) {
  std::vector<std::string> cases;
  for (size_t start = 0; start < lines.size();) {
    const std::string_view line = lines.substr(start, lines.find('\n', start) - start);
    start += line.size() + 1;
    if (!trimmed(line).empty()) cases.emplace_back(line);
  }
  return json_list(cases);
}

Result<int64_t> delete_rows(Database& database, std::string_view sql, int64_t parameter) {
  GANGLION_TRY(database.run(sql, {parameter}));
  GANGLION_ASSIGN(const Value count, database.value("SELECT changes()"));
  return count.whole();
}

Result<int64_t> keep_newest(Database& database, int64_t episodes, int64_t entries) {
  GANGLION_ASSIGN(const int64_t ended,
                  delete_rows(database,
                              "DELETE FROM episodes WHERE ended_ns NOTNULL AND id <= (SELECT id "
                              "FROM episodes ORDER BY id DESC LIMIT 1 OFFSET ?)",
                              episodes));
  GANGLION_ASSIGN(
      const int64_t audited,
      delete_rows(database, "DELETE FROM audit WHERE id <= (SELECT max(id) FROM audit) - ?",
                  entries));
  return ended + audited;
}

}  // namespace

Result<std::unique_ptr<Memory>> Memory::open(const std::string& state_dir) {
  GANGLION_ASSIGN(Database database, Database::open(path_in(state_dir), kMigrations));
  return std::unique_ptr<Memory>(new Memory(std::move(database)));
}

Result<int64_t> Memory::next_episode() {
  const std::lock_guard lock(mutex_);
  GANGLION_ASSIGN(const Value last,
                  database_.value("SELECT seq FROM sqlite_sequence WHERE name = 'episodes'"));
  return last.whole() + 1;
}

Status Memory::save(const Episode& episode) {
  const Concern& c = episode.concern;
  const Row row{episode.id,
                episode.job,
                c.key,
                c.kind,
                c.target,
                episode.started_ns,
                episode.ended_ns,
                episode.outcome,
                std::string(stance_name(c.stance)),
                c.decided_by,
                episode.without_model,
                c.confidence,
                c.decision_ms,
                c.explanation,
                json_strings(c.traits),
                json_strings(c.evidence),
                json_strings(c.notes),
                remedies_json(c.remedies),
                prefix_column(episode),
                cases_of(c.training_case),
                c.decided_where};
  const std::lock_guard lock(mutex_);
  return database_.transact([&]() -> Status {
    // Not REPLACE, which would take the feedback with it.
    GANGLION_TRY(database_.run(
        "INSERT INTO episodes VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, "
        "?15, ?16, ?17, ?18, ?19, iif(json_valid(?20), ?20, '[]'), ?21) ON CONFLICT (id) DO UPDATE "
        "SET "
        "decided_where = ?21, kind = ?4, target = ?5, ended_ns = ?7, outcome = ?8, stance = ?9, "
        "decided_by = ?10, "
        "without_model = ?11, confidence = ?12, decision_ms = ?13, explanation = ?14, traits = "
        "?15, evidence = ?16, notes = ?17, remedies = ?18, prefixes = ?19, cases = excluded.cases",
        row));
    GANGLION_TRY(database_.run("DELETE FROM attempts WHERE episode = ?", {episode.id}));
    for (const Attempt& a : episode.attempts) {
      GANGLION_TRY(
          database_.run("INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                        {episode.id, a.number, a.remedy.name, steps_json(a.remedy.steps),
                         a.remedy.predicted_relief, a.remedy.collateral, a.started_ns, a.ended_ns,
                         a.outcome, a.observation, a.relief, a.helped, a.operator_agreed}));
    }
    return {};
  });
}

Result<Episode> Memory::heading_of(int64_t episode) {
  const std::lock_guard lock(mutex_);
  GANGLION_ASSIGN(
      const std::vector<Row> rows,
      database_.query("SELECT job, key, kind, target FROM episodes WHERE id = ?", {episode}));
  if (rows.empty()) return failure(Code::kNotFound, "there is no episode {}", episode);
  const Row& row = rows[0];
  return Episode{episode, row[0].text(), {row[1].text(), row[2].text(), row[3].text()}};
}

Result<int64_t> Memory::interrupt_open(int64_t now_ns) {
  const std::lock_guard lock(mutex_);
  GANGLION_ASSIGN(const Value open,
                  database_.value("SELECT count(*) FROM episodes WHERE ended_ns ISNULL"));
  const Status ended = database_.transact([&]() -> Status {
    for (const char* table : {"attempts", "episodes"}) {
      GANGLION_TRY(database_.run(
          fmt::format("UPDATE {} SET ended_ns = ?, outcome = 'interrupted' WHERE ended_ns ISNULL",
                      table),
          {now_ns}));
    }
    return {};
  });
  GANGLION_TRY(ended);
  return open.whole();
}

Status Memory::add(const Feedback& feedback, int64_t now_ns) {
  constexpr size_t kMaxBytes = 1000;
  if (feedback.kind.size() + feedback.remedy.size() + feedback.comment.size() > kMaxBytes) {
    return invalid("feedback holds at most {} bytes", kMaxBytes);
  }
  if (feedback.was_right && !(feedback.kind.empty() && feedback.remedy.empty())) {
    return invalid("a kind or a remedy corrects a decision, so it needs the verdict 'wrong'");
  }
  GANGLION_TRY(heading_of(feedback.episode).status());
  const std::lock_guard lock(mutex_);
  return database_.run("REPLACE INTO feedback VALUES (?, ?, ?, ?, ?, ?)",
                       {feedback.episode, now_ns, feedback.was_right, printable(feedback.kind),
                        printable(feedback.remedy), printable(feedback.comment)});
}

Status Memory::remember(const OwnRule& rule) {
  const std::lock_guard lock(mutex_);
  return database_.run("REPLACE INTO rules VALUES (?, ?, ?, ?, ?, ?)",
                       {rule.place.interface, rule.place.back_end, rule.id, rule.label,
                        rule.episode, rule.life.count()});
}

Status Memory::forget(const Place& place, const std::string& rule_id) {
  const std::lock_guard lock(mutex_);
  return database_.run("DELETE FROM rules WHERE interface = ? AND back_end = ? AND id = ?",
                       {place.interface, place.back_end, rule_id});
}

Result<std::vector<OwnRule>> Memory::own_rules() {
  const std::lock_guard lock(mutex_);
  GANGLION_ASSIGN(const std::vector<Row> rows, database_.query("SELECT * FROM rules"));
  std::vector<OwnRule> found;
  found.reserve(rows.size());
  for (const Row& row : rows) {
    found.push_back({{row[0].text(), row[1].text()},
                     row[2].text(),
                     row[3].text(),
                     row[4].whole(),
                     Seconds(row[5].number())});
  }
  return found;
}

Status Memory::save_allowlist(const Place& place, const char* owner,
                              const rules::Allowlist& allowlist) {
  const std::lock_guard lock(mutex_);
  return database_.transact([&]() -> Status {
    GANGLION_TRY(
        database_.run("DELETE FROM allowed WHERE interface = ? AND back_end = ? AND owner = ?",
                      {place.interface, place.back_end, owner}));
    for (const bool is_source : {true, false}) {
      GANGLION_TRY(database_.run(
          "INSERT INTO allowed SELECT DISTINCT ?, ?, ?, ?, value FROM json_each(?)",
          {place.interface, place.back_end, owner, is_source ? "from" : "to",
           json_strings(prefix_texts(is_source ? allowlist.sources : allowlist.destinations))}));
    }
    return {};
  });
}

Result<rules::Allowlist> Memory::allowlist(const Place& place, const char* owner) {
  const std::lock_guard lock(mutex_);
  GANGLION_ASSIGN(const std::vector<Row> rows,
                  database_.query("SELECT direction, prefix FROM allowed WHERE interface = ? AND "
                                  "back_end = ? AND owner = ?",
                                  {place.interface, place.back_end, owner}));
  rules::Allowlist found;
  for (const Row& row : rows) {
    GANGLION_ASSIGN(const nic::Prefix prefix, nic::Prefix::parse(row[1].text()));
    (row[0].text() == "from" ? found.sources : found.destinations).push_back(prefix);
  }
  return found;
}

Result<std::vector<Place>> Memory::places_with_allowlists() {
  const std::lock_guard lock(mutex_);
  GANGLION_ASSIGN(
      const std::vector<Row> rows,
      database_.query("SELECT DISTINCT interface, back_end FROM allowed WHERE back_end != ''"));
  std::vector<Place> places;
  places.reserve(rows.size());
  for (const Row& row : rows) places.push_back({row[0].text(), row[1].text()});
  return places;
}

Status Memory::save_baseline(const std::string& job, std::string data, int64_t now_ns) {
  if (data.size() > kMaxBaselineBytes) {
    return invalid("the baselines of {} are over {} bytes", job, kMaxBaselineBytes);
  }
  const std::lock_guard lock(mutex_);
  return database_.run("REPLACE INTO baselines VALUES (?, ?, CAST(? AS BLOB))",
                       {job, now_ns, std::move(data)});
}

Result<std::string> Memory::baseline(const std::string& job) {
  const std::lock_guard lock(mutex_);
  GANGLION_ASSIGN(const Value data,
                  database_.value("SELECT data FROM baselines WHERE job = ?", {job}));
  return data.text();
}

Status Memory::audit(int64_t time_ns, const std::string& event, int64_t episode, std::string json) {
  const std::lock_guard lock(mutex_);
  return database_.run("INSERT INTO audit VALUES (NULL, ?, ?, nullif(?, 0), ?)",
                       {time_ns, event, episode, std::move(json)});
}

Result<int64_t> Memory::trim(const Bounds& bounds) {
  const std::lock_guard lock(mutex_);
  GANGLION_ASSIGN(int64_t total, keep_newest(database_, bounds.episodes, bounds.audit_entries));
  for (int64_t more = 1; more > 0; total += more) {
    GANGLION_ASSIGN(const std::vector<Row> rows,
                    database_.query("SELECT (page_count - freelist_count) * page_size, (SELECT "
                                    "count(*) FROM episodes), (SELECT count(*) FROM audit) FROM "
                                    "pragma_page_count, pragma_freelist_count, pragma_page_size"));
    const Row& used = rows.at(0);
    if (static_cast<uint64_t>(used[0].whole()) <= bounds.bytes) break;
    GANGLION_ASSIGN(more,
                    keep_newest(database_, used[1].whole() * 9 / 10, used[2].whole() * 8 / 10));
  }
  return total;
}

}  // namespace ganglion::agent::memory
