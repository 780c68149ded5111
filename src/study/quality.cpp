#include "study/quality.h"

#include <arpa/inet.h>

#include <set>
#include <vector>

#include "base/text.h"

namespace ganglion::study {
namespace {

constexpr std::string_view kWordLetters = "abcdefghijklmnopqrstuvwxyz0123456789";

bool is_in_word(char c) { return kWordLetters.find(c) != std::string_view::npos; }

// The longest runs of these characters.
std::vector<std::string_view> runs_of(std::string_view characters, std::string_view text) {
  std::vector<std::string_view> runs;
  for (size_t start = text.find_first_of(characters); start != std::string_view::npos;) {
    const size_t end = text.find_first_not_of(characters, start);
    runs.push_back(text.substr(start, end - start));
    start = text.find_first_of(characters, end);
  }
  return runs;
}

// A long key is a stem. A short one, or one that ends in a digit, must be the whole word.
bool has_key(std::string_view text, std::string_view key) {
  const bool is_stem = key.size() > 3 && !is_digit(key.back());
  for (size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    const size_t end = at + key.size();
    const bool ends_well = is_stem || end == text.size() || !is_in_word(text[end]);
    if (ends_well && (at == 0 || !is_in_word(text[at - 1]))) return true;
  }
  return false;
}

bool mentions(std::string_view text, std::string_view keys) {
  const size_t bar = keys.find('|');
  return has_key(text, keys.substr(0, bar)) ||
         (bar != std::string_view::npos && mentions(text, keys.substr(bar + 1)));
}

double score_on(const Scenario& scenario, std::string_view text) {
  double found = 0;
  for (const std::string_view keys : {scenario.cause, scenario.remedy, scenario.subject})
    found += mentions(text, keys) ? 1 : 0;
  return found / 3;
}

std::set<std::string> addresses_in(std::string_view text) {
  std::set<std::string> addresses;
  for (const std::string_view run : runs_of("0123456789.", text)) {
    const std::string word(run.substr(0, run.find_last_not_of('.') + 1));
    if (in_addr parsed{}; inet_pton(AF_INET, word.c_str(), &parsed) == 1) addresses.insert(word);
  }
  return addresses;
}

// Adds the text's runs of four words to `seen`, and returns the share that it had already.
double add_phrases(std::string_view text, std::set<std::string>& seen) {
  const std::vector<std::string_view> words = runs_of(kWordLetters, text);
  if (words.size() < 4) return 0;
  double repeated = 0;
  for (auto word = words.begin(); word + 3 != words.end(); ++word)
    repeated += seen.insert(joined({word, word + 4}, " ")).second ? 0 : 1;
  return repeated / static_cast<double>(words.size() - 3);
}

}  // namespace

Quality judge(const Scenario& scenario, std::string_view answer) {
  const std::string text = ascii_lowercase(answer);
  Quality quality{.score = score_on(scenario, text)};
  for (const Scenario& other : scenarios()) {
    if (other.name != scenario.name)
      quality.by_chance += score_on(other, text) / static_cast<double>(scenarios().size() - 1);
  }
  const std::set<std::string> given = addresses_in(scenario.report);
  for (const std::string& address : addresses_in(text))
    quality.invented_addresses += given.contains(address) ? 0 : 1;
  std::set<std::string> phrases;
  add_phrases(ascii_lowercase(scenario.report), phrases);
  quality.repeated_share = add_phrases(text, phrases);
  return quality;
}

}  // namespace ganglion::study
