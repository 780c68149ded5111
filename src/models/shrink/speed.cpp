#include "models/shrink/speed.h"

#include <algorithm>

#include "base/stopwatch.h"
#include "llm/session.h"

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
  const Stopwatch prefill;
  GANGLION_TRY(session.logits(tokens).status());
  best.prefill = std::max(best.prefill, static_cast<double>(tokens.size()) / prefill.seconds());
  const Stopwatch decode;
  for (size_t step = 0; step < steps; ++step) {
    tokens.push_back(0);
    GANGLION_TRY(session.logits(tokens).status());
  }
  best.decode = std::max(best.decode, static_cast<double>(steps) / decode.seconds());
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
