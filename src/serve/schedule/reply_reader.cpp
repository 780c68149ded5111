#include "serve/schedule/reply_reader.h"

#include <algorithm>
#include <utility>

namespace ganglion::serve {
namespace {

// Where the marker starts, or else where the text ends with the start of it.
size_t start_of(std::string_view text, std::string_view marker) {
  if (marker.empty()) return text.size();
  if (const size_t at = text.find(marker); at != std::string_view::npos) return at;
  size_t at = text.size() - std::min(text.size(), marker.size());
  while (!marker.starts_with(text.substr(at))) ++at;
  return at;
}

}  // namespace

// Returns whether the part changed.
bool ReplyReader::advance(Piece& piece) {
  const size_t space = std::min(held_.find_first_not_of(" \t\r\n"), held_.size());
  if (part_ == Part::kCalls) return false;
  if (part_ == Part::kMayThink) {
    const std::string_view rest = std::string_view(held_).substr(space);
    if (rest.size() < kThinkingStart.size() && kThinkingStart.starts_with(rest)) return false;
    part_ = rest.starts_with(kThinkingStart) ? Part::kThinking : Part::kText;
    if (part_ == Part::kThinking) held_.erase(0, space + kThinkingStart.size());
    return true;
  }
  const bool is_thinking = part_ == Part::kThinking;
  if (part_ == Part::kAfterThinking || (is_thinking && !has_thought_)) {
    if (held_.erase(0, space).empty()) return false;
    has_thought_ = true;
    if (!is_thinking) part_ = Part::kText;
  }
  const std::string_view trigger = calls_ ? calls_->trigger : "";
  const std::string_view end = is_thinking ? kThinkingEnd : "";
  const size_t plain = std::min(start_of(held_, trigger), start_of(held_, end));
  (is_thinking ? piece.thinking : piece.text) += held_.substr(0, plain);
  held_.erase(0, plain);
  if (calls_ && held_.starts_with(trigger)) {
    part_ = Part::kCalls;
  } else if (is_thinking && held_.starts_with(end)) {
    held_.erase(0, end.size());
    part_ = Part::kAfterThinking;
    return true;
  }
  return false;
}

Piece ReplyReader::push(std::string_view text) {
  held_ += text;
  Piece piece;
  while (advance(piece)) {
  }
  return piece;
}

Piece ReplyReader::finish() {
  Piece piece = push("");
  if (part_ == Part::kCalls) piece.tool_calls = calls_->read(held_);
  if (piece.tool_calls.empty()) (part_ == Part::kThinking ? piece.thinking : piece.text) += held_;
  held_.clear();
  return piece;
}

}  // namespace ganglion::serve
