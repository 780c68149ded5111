#include "agent/memory/memory.h"

namespace ganglion::agent::memory {
namespace {

// Of the latest episodes of one kind. Two are alike if half of all their traits are shared, where
// the target counts as one, and as two more if it is the same.
constexpr std::string_view kAlikeEpisodes = R"(
SELECT id, is_same FROM (
  SELECT id, target = ?2 AS is_same, json_array_length(traits) + json_array_length(?3) AS listed,
    (SELECT count(*) FROM json_each(traits) WHERE value IN (SELECT value FROM json_each(?3))) AS shared
  FROM episodes WHERE kind = ?1 AND id != ?4 ORDER BY id DESC LIMIT 500)
WHERE 2 * (shared + 2 * is_same) >= listed - shared + 1 + is_same
ORDER BY is_same DESC, id DESC LIMIT 16)";

// What was done last, or else what would have been, comes first.
constexpr std::string_view kRemedyNames = R"(
SELECT remedy FROM (SELECT remedy FROM attempts WHERE episode = ?1 AND outcome != 'rejected'
                    ORDER BY number DESC LIMIT 1)
UNION ALL SELECT json_extract(value, '$.name') FROM episodes, json_each(remedies)
          WHERE episodes.id = ?1)";

Status recall_feedback(Database& database, int64_t episode, bool is_same,
                       std::vector<Recollection>& found) {
  GANGLION_ASSIGN(const std::vector<Row> rows,
                  database.query("SELECT was_right, remedy, time_ns, stance, comment "
                                 "FROM feedback JOIN episodes ON id = episode WHERE episode = ?",
                                 {episode}));
  if (rows.empty()) return {};
  const Row& feedback = rows[0];
  std::string comment = is_same ? feedback[4].text() : "";
  const auto add = [&](const std::string& remedy, bool agreed) {
    found.push_back(
        {{remedy, std::nullopt, agreed, std::exchange(comment, "")}, is_same, feedback[2].whole()});
  };
  GANGLION_ASSIGN(const std::vector<Row> names, database.query(kRemedyNames, {episode}));
  const std::string& better = feedback[1].text();
  const bool was_right = feedback[0].whole() != 0;
  if (!better.empty() && better != "nothing") {
    add(better, true);
    if (!names.empty() && names[0][0].text() != better) add(names[0][0].text(), false);
  } else if (names.empty() || feedback[3].text() == "tell") {
    add("", was_right || !better.empty());
  } else if (was_right) {
    add(names[0][0].text(), true);
  } else {
    for (size_t index = 0; index < names.size(); ++index) {
      if (index == 0 || names[index][0].text() != names[0][0].text()) {
        add(names[index][0].text(), false);
      }
    }
  }
  return {};
}

}  // namespace

Result<std::vector<Recollection>> Memory::recall(const Concern& concern, int64_t except_episode) {
  const std::lock_guard lock(mutex_);
  GANGLION_ASSIGN(const std::vector<Row> alike,
                  database_.query(kAlikeEpisodes, {concern.kind, concern.target,
                                                   json_strings(concern.traits), except_episode}));
  std::vector<Recollection> found;
  for (const Row& episode : alike) {
    const bool is_same = episode[1].whole() != 0;
    GANGLION_TRY(recall_feedback(database_, episode[0].whole(), is_same, found));
    GANGLION_ASSIGN(const std::vector<Row> attempts,
                    database_.query("SELECT remedy, helped, operator_agreed, ifnull(ended_ns, "
                                    "started_ns) FROM attempts WHERE episode = ? AND "
                                    "ifnull(helped, operator_agreed) NOTNULL ORDER BY number DESC",
                                    {episode[0]}));
    for (const Row& row : attempts) {
      found.push_back({{row[0].text(), row[1].flag(), row[2].flag()}, is_same, row[3].whole()});
    }
  }
  return found;
}

}  // namespace ganglion::agent::memory
