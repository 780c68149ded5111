#include "models/shrink/speed.h"

#include <algorithm>

#include "llm/speed.h"

namespace ganglion::models {
namespace {

constexpr size_t kRounds = 3;
constexpr size_t kPromptTokens = 128;
constexpr size_t kDecodeTokens = 16;

// Which tokens are run makes no difference to the time.
Status time_round(llm::Session& session, Speed& best) {
  const size_t steps = std::min(kDecodeTokens, session.context() / 2);
  std::vector<llm::Token> tokens(std::min(kPromptTokens, session.context() - steps));
  session.reset();
  GANGLION_ASSIGN(const auto sample, llm::time_completion(session, std::move(tokens), steps));
  best = {std::max(best.prefill, sample.prefill_rate()),
          std::max(best.decode, sample.decode_rate())};
  return {};
}

}  // namespace

Result<std::array<Speed, 2>> compare_speed(const ModelPair& models, llm::ThreadPool& pool) {
  std::vector<llm::Session> sessions;
  for (const auto& model : models) {
    GANGLION_ASSIGN(auto session,
                    llm::Session::create(model, pool, {.context = kPromptTokens + kDecodeTokens}));
    sessions.emplace_back(std::move(session)).warm_up();
  }
  std::array<Speed, 2> speeds;
  for (size_t turn = 0; turn < 2 * kRounds; ++turn)
    GANGLION_TRY(time_round(sessions[turn % 2], speeds[turn % 2]));
  return speeds;
}

}  // namespace ganglion::models
