#include "llm/speed.h"

#include "base/stopwatch.h"
#include "llm/runner.h"

namespace ganglion::llm {

Result<SpeedSample> time_completion(Session& session, std::vector<Token> prompt, size_t steps) {
  SpeedSample sample{prompt.size(), 0, steps, 0};
  for (size_t step = 0; step <= steps; ++step) {
    const Stopwatch watch;
    GANGLION_ASSIGN(const auto logits, session.logits(prompt));
    prompt.push_back(likeliest(logits));
    (step == 0 ? sample.prefill_seconds : sample.decode_seconds) += watch.seconds();
  }
  return sample;
}

Result<double> relative_step_time(Session& session, std::vector<Token> prompt, size_t tokens) {
  constexpr size_t kPairs = 4;
  GANGLION_TRY(session.logits(prompt).status());
  std::array<double, 2> seconds{};
  for (size_t step = 0; step < 2 * kPairs; ++step) {
    const size_t first = prompt.size();
    prompt.resize(first + (step % 2 == 0 ? 1 : tokens), prompt[step % first]);
    const Stopwatch watch;
    GANGLION_TRY(session.scan(prompt, first, [](size_t, std::span<const float>) {}));
    seconds[step % 2] += watch.seconds();
  }
  return seconds[1] / seconds[0];
}

size_t bytes_of_a_step(const Model& model, const SessionOptions& options, size_t context) {
  const Shape& shape = model.shape();
  const Weights& weights = model.weights();
  const Tensor& head = weights.head_rows();
  const bool is_rough = options.uses_shortlist && weights.has_rough_head();
  size_t bytes = head.rows * byte_size(is_rough ? TensorType::kQ4_0 : head.type, head.columns);
  const size_t cached_token =
      KvCache(shape, 1, options.has_byte_cache, weights.kernels()).block_bytes() / kPageTokens;
  for (size_t layer = 0; layer < shape.layers; ++layer) {
    for (size_t projection = 0; projection < kProjections; ++projection)
      bytes += weights.stored(layer, projection).bytes.size();
    bytes += std::min(context, shape.window_of(layer)) * cached_token;
  }
  return bytes;
}

}  // namespace ganglion::llm
