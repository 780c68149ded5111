#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ganglion::agent {

// A run of letters and digits, with the punctuation that addresses, ports and times have inside.
struct Word {
  std::string text;  // Lowercase, with any kind of dash as '-'.
  size_t begin = 0;  // Byte offsets in the note.
  size_t end = 0;
  size_t clause = 0;

  bool is_one_of(std::initializer_list<std::string_view> words) const;
};

using Words = std::span<const Word>;

std::vector<Word> split_words(std::string_view note);

// Whether one of `cues` stands within `reach` words before words[index], in the same clause.
bool follows(Words words, size_t index, size_t reach, std::initializer_list<std::string_view> cues);

// The whole text as a decimal number no larger than `max`.
std::optional<int> whole_number(std::string_view text, int max);

}  // namespace ganglion::agent
