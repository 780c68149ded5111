#pragma once

#include "agent/reason/note_review.h"
#include "agent/steer/goal.h"

namespace ganglion::cli {

struct ReviewedNote {
  const agent::Note* note = nullptr;
  std::vector<agent::NoteView> views;
  bool has_ended = false;
  std::optional<Result<agent::Goal>> goal;  // If the line looks like one.

  bool is_unsure() const;
  // Why the operator should look at it again.
  std::vector<std::string> flags() const;
};

std::string as_text(const ReviewedNote& reviewed);
std::string as_json(std::span<const ReviewedNote> notes);

}  // namespace ganglion::cli
