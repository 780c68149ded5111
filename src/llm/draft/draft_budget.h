#pragma once

#include <algorithm>
#include <cstddef>

namespace ganglion::llm {

// Decides how many tokens to guess. Guessing may spend the time that it has saved, and 3% of the
// time that plain steps would have taken, so it stops by itself on text that it cannot predict.
class DraftBudget {
 public:
  static constexpr double kAllowance = 0.03;
  static constexpr size_t kMostTokens = 7;

  size_t tokens_to_guess() const {
    if (plain_seconds_ == 0 || credit_ <= 0) return 0;
    return static_cast<size_t>(
        std::min(static_cast<double>(length_), credit_ / (cost_of_a_guess_ * plain_seconds_)));
  }

  // One step, with the time that guessing took. It made one token more than it accepted.
  void record(size_t guessed, size_t accepted, double seconds) {
    if (guessed == 0) {
      plain_seconds_ = plain_seconds_ == 0 ? seconds : 0.8 * plain_seconds_ + 0.2 * seconds;
      credit_ += kAllowance * seconds;
      return;
    }
    credit_ += (1 + kAllowance) * static_cast<double>(accepted + 1) * plain_seconds_ - seconds;
    const double cost = (seconds / plain_seconds_ - 1) / static_cast<double>(guessed);
    cost_of_a_guess_ = std::max(0.02, (cost_of_a_guess_ + cost) / 2);
    length_ = accepted == guessed ? std::min(2 * length_ + 1, kMostTokens)
                                  : std::max(accepted + 1, length_ / 2);
  }

 private:
  double plain_seconds_ = 0;
  double credit_ = 0;              // In seconds.
  double cost_of_a_guess_ = 0.15;  // In plain steps.
  size_t length_ = 3;
};

}  // namespace ganglion::llm
