#include <set>

#include "agent/memory/memory.h"
#include "agent/notes/words.h"
#include "base/text.h"
#include "base/timestamp.h"

// An answer is put together from rows and from rules that were just read back. No model writes any
// of it, so it can hold no fact that the agent did not record.
namespace ganglion::agent::memory {
namespace {

constexpr size_t kMaxQuestionBytes = 1000;
constexpr size_t kMaxEpisodesTold = 3;
constexpr size_t kMaxRulesTold = 10;

using Lines = std::vector<std::string>;

// What a question names.
struct Topic {
  std::vector<nic::Prefix> prefixes;
  std::set<int64_t> episodes;
  Lines rule_ids;
  std::set<std::string> words;

  explicit Topic(std::string_view question) : prefixes(prefixes_in(question)) {
    const std::vector<Word> all = split_words(question);
    for (size_t index = 0; index < all.size(); ++index) {
      const std::string& word = all[index].text;
      words.insert(word);
      if (word.ends_with('s')) words.insert(word.substr(0, word.size() - 1));
      const auto number = whole_number(word, INT32_MAX / 10);
      if (number && follows(all, index, 1, {"episode", "incident"})) episodes.insert(*number);
      if (word.size() == 16 && word.find_first_not_of("0123456789abcdef") == std::string::npos) {
        rule_ids.push_back(word);
      }
    }
  }

  bool is_specific() const { return !prefixes.empty() || !episodes.empty() || !rule_ids.empty(); }

  bool overlaps(const nic::Prefix& other) const {
    return std::any_of(prefixes.begin(), prefixes.end(),
                       [&](const nic::Prefix& prefix) { return prefix.overlaps(other); });
  }

  bool covers(const LiveRule& live) const {
    const std::vector<nic::Prefix> named = prefixes_of(live.held.rule.match);
    return episodes.contains(live.episode) ||
           std::count(rule_ids.begin(), rule_ids.end(), live.held.id) > 0 ||
           std::any_of(named.begin(), named.end(), [&](const auto& one) { return overlaps(one); });
  }

  bool has_every_word_of(std::string name) const {
    std::replace(name.begin(), name.end(), '_', ' ');
    const std::vector<Word> parts = split_words(name);
    return !parts.empty() && std::all_of(parts.begin(), parts.end(), [&](const Word& part) {
      return words.contains(part.text);
    });
  }

  std::string name() const {
    Lines names = prefix_texts(prefixes);
    for (const int64_t episode : episodes) names.push_back(fmt::format("episode {}", episode));
    for (const std::string& id : rule_ids) names.push_back("rule " + id);
    return joined(names, " or ");
  }
};

std::string time_in(const Value& nanoseconds) {
  return rfc3339(
      std::chrono::system_clock::time_point(std::chrono::nanoseconds(nanoseconds.whole())), 1);
}

std::string spaced(std::string name) {
  std::replace(name.begin(), name.end(), '_', ' ');
  return name;
}

// Newest first.
Result<std::vector<int64_t>> episodes_on(Database& database, const Topic& topic) {
  GANGLION_ASSIGN(
      const std::vector<Row> rows,
      database.query("SELECT id, kind, target, prefixes, EXISTS (SELECT 1 FROM json_each(?) named, "
                     "attempts WHERE episode = episodes.id AND instr(rules, named.value)) FROM "
                     "episodes ORDER BY id DESC",
                     {json_strings(topic.rule_ids)}));
  std::vector<int64_t> found;
  for (const Row& row : rows) {
    bool fits = topic.episodes.contains(row[0].whole()) || row[4].whole() != 0;
    if (!topic.is_specific()) {
      fits = topic.has_every_word_of(row[1].text()) || topic.has_every_word_of(row[2].text());
    } else if (!topic.prefixes.empty()) {
      for (const nic::Prefix& prefix : prefixes_in(row[3].text())) fits |= topic.overlaps(prefix);
    }
    if (fits) found.push_back(row[0].whole());
  }
  return found;
}

Status tell_attempts(Database& database, int64_t episode, Lines& lines) {
  GANGLION_ASSIGN(
      const std::vector<Row> attempts,
      database.query("SELECT remedy, started_ns, outcome, observation, predicted_relief, relief "
                     "FROM attempts WHERE episode = ? ORDER BY number",
                     {episode}));
  if (attempts.empty()) lines.emplace_back("  No rule was placed for it.");
  for (const Row& row : attempts) {
    std::string line =
        fmt::format("  Remedy {} at {}: {}. Predicted relief {}", row[0].text(), time_in(row[1]),
                    spaced(row[2].text()), percent(row[4].number()));
    if (!row[5].is_null()) line += ", measured " + percent(row[5].number());
    lines.push_back(line + (row[3].text().empty() ? "." : "; " + row[3].text()));
  }
  GANGLION_ASSIGN(
      const std::vector<Row> feedback,
      database.query("SELECT was_right, comment FROM feedback WHERE episode = ?", {episode}));
  for (const Row& row : feedback) {
    lines.push_back(fmt::format("  The operator called the decision {}{}",
                                row[0].whole() != 0 ? "right" : "wrong",
                                row[1].text().empty() ? "." : ": " + row[1].text()));
  }
  return {};
}

Status tell_episode(Database& database, int64_t episode, Lines& lines) {
  GANGLION_ASSIGN(const std::vector<Row> rows,
                  database.query("SELECT kind, target, started_ns, ended_ns, outcome, decided_by, "
                                 "without_model, explanation FROM episodes WHERE id = ?",
                                 {episode}));
  if (rows.empty()) return {};
  const Row& row = rows[0];
  lines.push_back(fmt::format("Episode {}: {} at {}, from {} {} ({}).", episode,
                              spaced(row[0].text()), row[1].text(), time_in(row[2]),
                              row[3].is_null() ? "and not over" : "to " + time_in(row[3]),
                              spaced(row[4].text())));
  lines.push_back(fmt::format("  Decided by the {}{}. {}", row[5].text(),
                              row[6].text().empty() ? "" : " (" + row[6].text() + ")",
                              row[7].text()));
  for (const auto& [column, label] : {std::pair("evidence", "Seen"), std::pair("notes", "Note")}) {
    GANGLION_ASSIGN(
        const std::vector<Row> items,
        database.query(
            fmt::format("SELECT value FROM episodes, json_each({}) WHERE episodes.id = ?", column),
            {episode}));
    for (const Row& item : items) lines.push_back(fmt::format("  {}: {}", label, item[0].text()));
  }
  return tell_attempts(database, episode, lines);
}

std::string tell_rule(const LiveRule& live) {
  const rules::Counters& counters = live.held.counters;
  const std::string counted =
      fmt::format(" It has matched {} packets and dropped {}.", with_commas(counters.packets),
                  with_commas(counters.dropped));
  return fmt::format(
      "Rule {} is in force on {} ({}): {}.{} {}", live.held.id, live.place.interface,
      live.place.back_end, rule_text(live.held.rule), counters.is_known ? counted : "",
      live.episode != 0 ? fmt::format("The agent placed it for episode {}.", live.episode)
                        : "It is an operator's rule, not the agent's.");
}

}  // namespace

Result<std::string> Memory::answer_json(std::string_view question,
                                        const std::vector<LiveRule>* live) {
  if (trimmed(question).empty()) return invalid("the question is empty");
  if (question.size() > kMaxQuestionBytes) {
    return invalid("a question holds at most {} bytes", kMaxQuestionBytes);
  }
  const Topic topic(printable(question));
  const std::lock_guard lock(mutex_);
  GANGLION_ASSIGN(std::vector<int64_t> episodes, episodes_on(database_, topic));
  Lines lines;
  const bool is_general = !topic.is_specific() && episodes.empty();
  if (is_general) {
    lines.emplace_back(
        "The question names no address, rule or episode, and no kind of event that is in memory. "
        "This is the latest that the agent knows.");
    GANGLION_ASSIGN(const std::vector<Row> rows,
                    database_.query("SELECT id FROM episodes ORDER BY id DESC"));
    for (const Row& row : rows) episodes.push_back(row[0].whole());
  }
  const std::string about = topic.is_specific() ? " for " + topic.name() : "";

  Lines rule_ids;
  std::set<int64_t> with_rules;
  for (size_t index = 0; live != nullptr && index < live->size(); ++index) {
    const LiveRule& rule = (*live)[index];
    const bool is_told = std::count(episodes.begin(), episodes.end(), rule.episode) > 0;
    if (!(topic.is_specific() ? topic.covers(rule) : is_general || is_told)) continue;
    rule_ids.push_back(rule.held.id);
    with_rules.insert(rule.episode);
    if (rule_ids.size() <= kMaxRulesTold) lines.push_back(tell_rule(rule));
  }
  if (live == nullptr) {
    lines.emplace_back("The agent is not running, so this comes from its memory alone.");
  } else if (rule_ids.empty()) {
    lines.push_back(fmt::format("No rule is in force{}.", about));
  } else if (rule_ids.size() > kMaxRulesTold) {
    lines.push_back(fmt::format("{} more rules are in force.", rule_ids.size() - kMaxRulesTold));
  }

  std::stable_partition(episodes.begin(), episodes.end(),
                        [&](int64_t episode) { return with_rules.contains(episode); });
  Lines told;
  for (const int64_t episode : episodes) {
    if (told.size() == kMaxEpisodesTold) break;
    told.push_back(std::to_string(episode));
    GANGLION_TRY(tell_episode(database_, episode, lines));
  }
  if (episodes.empty()) lines.push_back(fmt::format("Memory holds no episode{}.", about));
  if (episodes.size() > told.size()) {
    lines.push_back(fmt::format("Memory holds {} more.", episodes.size() - told.size()));
  }
  return JsonObject()
      .add("answer", joined(lines, "\n"))
      .raw("episodes", json_list(told))
      .raw("rules", json_strings(rule_ids))
      .str();
}

}  // namespace ganglion::agent::memory
