#include "llm/generate.h"

#include "llm/batch/batcher.h"

namespace ganglion::llm {

Result<Generation> generate(Batcher& batcher, std::span<const Token> prompt,
                            const GenerateOptions& options, const Emit& emit) {
  std::optional<Result<Outcome>> outcome;
  GANGLION_TRY(batcher
                   .add({.prompt = {prompt.begin(), prompt.end()},
                         .work = Generate{options, emit},
                         .done = [&](Result<Outcome> result) { outcome = std::move(result); }})
                   .status());
  while (!outcome) batcher.step();
  GANGLION_TRY(outcome->status());
  return (*outcome)->generation;
}

}  // namespace ganglion::llm
