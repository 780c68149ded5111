#pragma once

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

// Tab-separated meaning, topic, otherwise and text. A line "# NAME" starts a family.
Result<std::vector<LabelledNote>> parse_labelled_notes(std::string_view text);

// The built-in "validation" or "final" notes. Training sees neither.
Result<std::vector<LabelledNote>> held_out_notes(std::string_view split);

}  // namespace ganglion::agent
