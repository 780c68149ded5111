#pragma once

#include "llm/model.h"
#include "llm/text/call_syntax.h"
#include "models/model_card.h"
#include "models/ollama/go_template.h"
#include "serve/request.h"

namespace ganglion::serve {

// What a Jinja or Go template has a place for.
struct Abilities {
  std::optional<llm::CallSyntax> calls;
  bool thinks = false;
  bool fills_gaps = false;

  static Abilities of_template(std::string_view source);
};

// Turns a prompt into tokens that fit a context. Its arguments must outlive it.
class PromptFormat {
 public:
  // The request's template comes first, then the card's, then the GGUF file's.
  static Result<PromptFormat> choose(const Prompt& prompt, const models::ModelCard& card,
                                     const Result<llm::ChatTemplate>& built_in,
                                     const llm::Tokenizer& tokenizer);

  const Abilities& abilities() const { return abilities_; }

  // At most `most` tokens, and `wanted` if dropping messages can bring that about. Counts what it
  // drops in `answer`.
  Result<std::vector<llm::Token>> fit(const Request& request, std::optional<bool> thinks,
                                      size_t wanted, size_t most, Answer& answer) const;

 private:
  Result<std::string> render(llm::Conversation conversation, const std::string& suffix) const;
  Result<std::vector<llm::Token>> encode(const Prompt& prompt, llm::Conversation conversation,
                                         size_t dropped) const;

  const models::ModelCard* card_ = nullptr;
  const llm::Tokenizer* tokenizer_ = nullptr;
  const llm::ChatTemplate* jinja_ = nullptr;
  std::optional<models::GoTemplate> go_;
  Abilities abilities_;
};

}  // namespace ganglion::serve
