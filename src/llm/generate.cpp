#include "llm/generate.h"

#include "base/stopwatch.h"
#include "llm/text/utf8.h"

namespace ganglion::llm {

Result<Generation> generate(Session& session, std::span<const Token> prompt,
                            const GenerateOptions& options,
                            const std::function<bool(std::string_view)>& emit) {
  const Tokenizer& tokenizer = session.model().tokenizer();
  std::vector<Token> sequence(prompt.begin(), prompt.end());
  Sampler sampler(options.sampler);
  Utf8Stream stream;
  Generation result;
  while (result.tokens < options.max_tokens) {
    if (result.tokens > 0 && sequence.size() > session.context()) {
      result.stop = StopReason::kContextFull;
      break;
    }
    const Stopwatch watch;
    GANGLION_ASSIGN(const auto logits, session.logits(sequence));
    const Token token = sampler.pick(logits);
    (result.tokens == 0 ? result.prefill_seconds : result.decode_seconds) += watch.seconds();
    result.decode_steps = result.tokens;
    if (tokenizer.ends_generation(token)) {
      result.stop = StopReason::kEndOfText;
      break;
    }
    sequence.push_back(token);
    ++result.tokens;
    if (const std::string text = stream.push(tokenizer.piece(token));
        !text.empty() && !emit(text)) {
      result.stop = StopReason::kCancelled;
      return result;
    }
  }
  if (const std::string text = stream.finish(); !text.empty()) emit(text);
  return result;
}

}  // namespace ganglion::llm
