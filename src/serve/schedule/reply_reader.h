#pragma once

#include "llm/text/call_syntax.h"
#include "serve/request.h"

namespace ganglion::serve {

// Sorts the text that a model writes into its thinking, its reply and its tool calls, as it comes.
// The result does not depend on how the text is cut.
class ReplyReader {
 public:
  enum class Part : uint8_t { kMayThink, kThinking, kAfterThinking, kText, kCalls };

  static constexpr std::string_view kThinkingStart = "<think>";
  static constexpr std::string_view kThinkingEnd = "</think>";

  // `start` is text that the prompt has already put in the model's mouth.
  ReplyReader() = default;
  ReplyReader(Part first, std::optional<llm::CallSyntax> calls, std::string start = {})
      : part_(first), calls_(calls), held_(std::move(start)) {}

  // What may be the start of a marker is held back, and calls until the end.
  Piece push(std::string_view text);
  Piece finish();

 private:
  bool advance(Piece& piece);

  Part part_ = Part::kText;
  std::optional<llm::CallSyntax> calls_;
  std::string held_;
  bool has_thought_ = false;
};

}  // namespace ganglion::serve
