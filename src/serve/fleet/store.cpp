#include "serve/fleet/store.h"

#include "base/metrics.h"

namespace ganglion::fleet {
namespace {

using agent::memory::Database;
using agent::memory::Row;
using agent::memory::Value;

// Step N takes a file from version N to N + 1. Never change one that has been released: add one.
constexpr std::array<std::string_view, 1> kFleetMigrations{R"(
CREATE TABLE member (origin TEXT NOT NULL, stream_ns INTEGER NOT NULL, sequence INTEGER NOT NULL);
INSERT INTO member VALUES (lower(hex(randomblob(8))), 0, 0);
CREATE TABLE outbox (
  number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, is_incident INTEGER NOT NULL,
  is_sent INTEGER NOT NULL, json TEXT NOT NULL);
CREATE INDEX outbox_by_worth ON outbox (is_sent DESC, is_incident DESC, number);
CREATE TABLE heard (
  number INTEGER PRIMARY KEY AUTOINCREMENT, agent TEXT NOT NULL, id TEXT NOT NULL,
  origin TEXT NOT NULL, episode INTEGER NOT NULL, type TEXT NOT NULL, has_rules INTEGER NOT NULL,
  time_ns INTEGER NOT NULL, json TEXT NOT NULL, UNIQUE (agent, id));
CREATE INDEX heard_by_episode ON heard (agent, origin, episode, number);
CREATE INDEX heard_by_worth ON heard (type != 'incident', number);
)"};

constexpr std::string_view kStandingEpisodes = R"(
SELECT agent, json FROM heard WHERE number IN (
  SELECT number FROM (
    SELECT number, row_number() OVER (PARTITION BY agent ORDER BY number DESC) AS rank FROM heard h
    WHERE type = 'verified' AND has_rules AND time_ns > ?1 AND NOT EXISTS (
      SELECT 1 FROM heard WHERE agent = h.agent AND origin = h.origin AND episode = h.episode
                            AND number > h.number AND type != 'incident'))
  WHERE rank <= ?2 ORDER BY number DESC LIMIT ?3)
ORDER BY number DESC)";

void count_dropped(const char* from, int64_t reports) {
  Counter("ganglion_fleet_dropped_total", "Reports that a bound left no room for", {{"from", from}})
      .add(static_cast<double>(reports));
}

Result<int64_t> changes(Database& database, std::string_view sql, const Row& parameters) {
  GANGLION_TRY(database.run(sql, parameters));
  GANGLION_ASSIGN(const Value count, database.value("SELECT changes()"));
  return count.whole();
}

}  // namespace

Result<std::unique_ptr<Store>> Store::open(const std::string& state_dir, int64_t outbox) {
  const std::string path = state_dir + "/fleet.sqlite";
  GANGLION_ASSIGN(Database database, Database::open(path, kFleetMigrations));
  GANGLION_ASSIGN(Database reader, Database::open(path, kFleetMigrations));
  GANGLION_ASSIGN(const Value origin, database.value("SELECT origin FROM member"));
  std::unique_ptr<Store> store(new Store(std::move(database), std::move(reader), outbox));
  store->origin_ = origin.text();
  return store;
}

Status Store::add(const Report& report) {
  const Row row{report.id(), report.type == Report::Type::kIncident, report.json()};
  const std::lock_guard lock(mutex_);
  return database_.transact([&]() -> Status {
    GANGLION_TRY(database_.run("INSERT OR IGNORE INTO outbox VALUES (NULL, ?, ?, 0, ?)", row));
    GANGLION_ASSIGN(
        const std::vector<Row> gone,
        database_.query("DELETE FROM outbox WHERE number IN (SELECT number FROM outbox ORDER BY "
                        "is_sent DESC, is_incident DESC, number LIMIT max(0, (SELECT count(*) FROM "
                        "outbox) - ?)) RETURNING is_sent",
                        {outbox_}));
    for (const Row& one : gone) count_dropped("outbox", 1 - one[0].whole());
    return {};
  });
}

Result<std::vector<Store::Unsent>> Store::unsent(int64_t most) {
  const std::lock_guard lock(mutex_);
  GANGLION_ASSIGN(const std::vector<Row> rows,
                  database_.query("SELECT id, json FROM outbox WHERE number IN (SELECT number FROM "
                                  "outbox WHERE is_sent = 0) ORDER BY number LIMIT ?",
                                  {most}));
  std::vector<Unsent> found;
  found.reserve(rows.size());
  for (const Row& row : rows) found.push_back({row[0].text(), row[1].text()});
  return found;
}

Status Store::mark_sent(const std::string& id) {
  const std::lock_guard lock(mutex_);
  return database_.run("UPDATE outbox SET is_sent = 1 WHERE id = ?", {id});
}

Result<uint64_t> Store::place_in(const Bus::Stream& stream) {
  const std::lock_guard lock(mutex_);
  GANGLION_ASSIGN(const std::vector<Row> rows,
                  database_.query("SELECT stream_ns, sequence FROM member"));
  if (rows.empty()) return invalid("fleet.sqlite is damaged; remove it");
  auto place = static_cast<uint64_t>(rows[0][1].whole());
  // A server that lost only the end of its store numbers those places anew.
  if (rows[0][0].whole() != stream.created_ns || place > stream.last) {
    place = 0;
    const Status reset = database_.transact([&]() -> Status {
      GANGLION_TRY(database_.run("UPDATE outbox SET is_sent = 0"));
      return database_.run("UPDATE member SET stream_ns = ?, sequence = 0", {stream.created_ns});
    });
    GANGLION_TRY(reset);
  }
  const uint64_t oldest =
      std::max(stream.first, stream.last > kMaxHeard ? stream.last - kMaxHeard + 1 : 1);
  if (oldest <= place + 1) return place;
  if (place > 0) count_dropped("stream", static_cast<int64_t>(oldest - place - 1));
  GANGLION_TRY(database_.run("UPDATE member SET sequence = ?", {oldest - 1}));
  return oldest - 1;
}

Result<bool> Store::take(uint64_t sequence, const Bus::Message& message, const Report* report) {
  bool is_news = false;
  const std::lock_guard lock(mutex_);
  const Status stored = database_.transact([&]() -> Status {
    GANGLION_TRY(database_.run("UPDATE member SET sequence = ?", {sequence}));
    if (report == nullptr || report->origin == origin_) return {};
    GANGLION_ASSIGN(
        const int64_t added,
        changes(database_, "INSERT OR IGNORE INTO heard VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                {message.agent, report->id(), report->origin, report->episode,
                 std::string(name(report->type)), !report->rules.empty(), message.time_ns,
                 report->json()}));
    is_news = added > 0;
    GANGLION_ASSIGN(const int64_t gone,
                    changes(database_,
                            "DELETE FROM heard WHERE number IN (SELECT number FROM heard ORDER BY "
                            "type != 'incident', number LIMIT max(0, (SELECT count(*) FROM heard) "
                            "- ?))",
                            {kMaxHeard}));
    count_dropped("heard", gone);
    return {};
  });
  GANGLION_TRY(stored);
  return is_news;
}

Result<std::vector<agent::Suggestion>> Store::suggestions(int64_t since_ns) {
  std::unique_lock lock(reader_mutex_);
  GANGLION_ASSIGN(
      const std::vector<Row> rows,
      reader_.query(kStandingEpisodes, {since_ns, kMaxSuggestionsOfOne, kMaxSuggestions}));
  lock.unlock();
  std::vector<agent::Suggestion> found;
  for (const Row& row : rows) {
    Result<Report> report = Report::parse(row[1].text());
    if (!report.ok() || report->rules.empty()) continue;
    found.push_back({row[0].text(), report->episode, report->kind, std::move(report->rules)});
  }
  return found;
}

Result<Store::Totals> Store::totals() {
  const std::lock_guard lock(reader_mutex_);
  GANGLION_ASSIGN(const std::vector<Row> rows,
                  reader_.query("SELECT count(*) - ifnull(sum(is_sent), 0), sum(is_sent), "
                                "(SELECT count(*) FROM heard) FROM outbox"));
  return Totals{rows.at(0)[0].whole(), rows[0][1].whole(), rows[0][2].whole()};
}

Result<std::string> Store::latest_json(int64_t most) {
  const std::lock_guard lock(reader_mutex_);
  GANGLION_ASSIGN(const Value list,
                  reader_.value("SELECT json_group_array(json_set(json_remove(json, '$.rules', "
                                "'$.version', '$.since_ns'), '$.agent', agent)) FROM (SELECT * "
                                "FROM heard ORDER BY number DESC LIMIT ?)",
                                {most}));
  return list.text();
}

}  // namespace ganglion::fleet
