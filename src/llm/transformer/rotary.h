#pragma once

#include <span>
#include <vector>

#include "llm/shape.h"

namespace ganglion::llm {

// Rotary position embedding for the tokens of one batch.
class Rotary {
 public:
  // `divisors` may be empty.
  Rotary(const Shape& shape, std::span<const float> divisors, size_t batch);

  void set_position(size_t token, size_t position);
  // Rotates `count` heads in place.
  void rotate(size_t token, float* heads, size_t count) const;

 private:
  bool pairs_halves_;
  std::vector<double> frequencies_;
  std::vector<float> rotations_;  // For each token, the cosines and then the sines.
};

}  // namespace ganglion::llm
