#pragma once

#include <functional>
#include <string>
#include <vector>

#include "agent/reason/judge.h"

namespace ganglion::agent {

// A note with placeholders for its addresses, and what it asks.
struct LabelledNote {
  Reading meaning = Reading::kNothing;
  std::string topic;
  Reading otherwise = Reading::kNothing;  // For traffic outside the topic.
  std::string text;
  std::string family;  // Its kind of wording.
};

constexpr size_t kMaxLabelledBytes = size_t{16} << 20;

// A line of tab-separated meaning, topic, otherwise and text. A line "# NAME" starts a family.
struct LabelledRow {
  std::string meaning;  // The labels are in lower case.
  std::string topic;
  std::string otherwise;
  std::string text;
  std::string family;
};

// Fails, naming the line, if `take` does, and if there is no row at all.
Status for_each_row(std::string_view text, const std::function<Status(const LabelledRow&)>& take);

std::string filled_in(std::string text, std::string_view placeholder, std::string_view words);

Result<std::vector<LabelledNote>> parse_labelled_notes(std::string_view text);

// A job's built-in "validation" or "final" notes. Training sees neither.
Result<std::string_view> held_out_text(std::string_view job, std::string_view split);

}  // namespace ganglion::agent
