#include "llm/transformer/rotary.h"

#include <cmath>

namespace ganglion::llm {

Rotary::Rotary(const Shape& shape, std::span<const float> divisors, size_t batch)
    : pairs_halves_(shape.rope_pairs_halves),
      frequencies_(shape.head_width / 2),
      rotations_(batch * shape.head_width) {
  for (size_t pair = 0; pair < frequencies_.size(); ++pair) {
    frequencies_[pair] =
        std::pow(double{shape.rope_base},
                 -static_cast<double>(pair) / static_cast<double>(frequencies_.size())) /
        (divisors.empty() ? 1 : divisors[pair]);
  }
}

void Rotary::set_position(size_t token, size_t position) {
  const size_t pairs = frequencies_.size();
  for (size_t pair = 0; pair < pairs; ++pair) {
    const double angle = static_cast<double>(position) * frequencies_[pair];
    rotations_[2 * token * pairs + pair] = static_cast<float>(std::cos(angle));
    rotations_[(2 * token + 1) * pairs + pair] = static_cast<float>(std::sin(angle));
  }
}

void Rotary::rotate(size_t token, float* heads, size_t count) const {
  const size_t pairs = frequencies_.size();
  const float* cosines = &rotations_[2 * token * pairs];
  const float* sines = cosines + pairs;
  const auto turn = [&](float& x, float& y, size_t pair) {
    const float turned = x * cosines[pair] - y * sines[pair];
    y = x * sines[pair] + y * cosines[pair];
    x = turned;
  };
  for (float* head = heads; head < heads + count * 2 * pairs; head += 2 * pairs) {
    if (pairs_halves_) {
      for (size_t pair = 0; pair < pairs; ++pair) turn(head[pair], head[pairs + pair], pair);
    } else {
      for (size_t pair = 0; pair < pairs; ++pair) turn(head[2 * pair], head[2 * pair + 1], pair);
    }
  }
}

}  // namespace ganglion::llm
