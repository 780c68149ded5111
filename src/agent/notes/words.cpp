#include "agent/notes/words.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace ganglion::agent {
namespace {

constexpr std::string_view kEnDash = "\u2013";
constexpr std::string_view kInnerPunctuation = ".:/-*_";

bool is_alphanumeric(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

size_t word_character_size(std::string_view rest) {
  if (rest.starts_with(kEnDash)) return kEnDash.size();
  return is_alphanumeric(rest[0]) || kInnerPunctuation.find(rest[0]) != std::string_view::npos ? 1
                                                                                               : 0;
}

// "::" may start or end an IPv6 address, and ".*" an IPv4 wildcard.
void trim_punctuation(std::string_view note, size_t& begin, size_t& end) {
  const auto rest = [&] { return note.substr(begin, end - begin); };
  if (rest() == "-" || rest() == kEnDash) return;
  while (begin < end && !is_alphanumeric(note[begin]) && !rest().starts_with("::")) ++begin;
  while (begin < end && !is_alphanumeric(note[end - 1]) && !rest().ends_with(".*") &&
         !(rest().ends_with("::") && !rest().ends_with(":::"))) {
    --end;
  }
}

}  // namespace

bool Word::is_one_of(std::initializer_list<std::string_view> words) const {
  return std::find(words.begin(), words.end(), text) != words.end();
}

std::vector<Word> split_words(std::string_view note) {
  std::vector<Word> words;
  size_t clause = 0;
  for (size_t at = 0; at < note.size();) {
    size_t begin = at;
    while (at < note.size() && word_character_size(note.substr(at)) > 0) {
      at += word_character_size(note.substr(at));
    }
    if (at == begin) {
      clause += note[at++] == ';' ? 1 : 0;
      continue;
    }
    size_t end = at;
    trim_punctuation(note, begin, end);
    std::string text = ascii_lowercase(note.substr(begin, end - begin));
    for (size_t dash = 0; (dash = text.find(kEnDash)) != std::string::npos;) {
      text.replace(dash, kEnDash.size(), "-");
    }
    if (!text.empty()) words.push_back({std::move(text), begin, end, clause});
    clause += note[at - 1] == '.' ? 1 : 0;
  }
  return words;
}

bool follows(Words words, size_t index, size_t reach,
             std::initializer_list<std::string_view> cues) {
  for (size_t back = 1; back <= std::min(reach, index); ++back) {
    const Word& word = words[index - back];
    if (word.clause == words[index].clause && word.is_one_of(cues)) return true;
  }
  return false;
}

std::optional<int> whole_number(std::string_view text, int max) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || text[0] == '-' || value > max)
    return std::nullopt;
  return value;
}

}  // namespace ganglion::agent
