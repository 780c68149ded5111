#pragma once

#include <span>
#include <vector>

namespace ganglion::llm {

// softmax((logits - content_free) / temperature), for logits from Session::score.
//
// `content_free` holds the same options' logits after a prompt with its evidence blanked out;
// subtracting them removes the model's liking for some labels (arXiv 2102.09690). It is empty or
// as long as `logits`. `temperature` is above 0.
std::vector<double> calibrated_probabilities(std::span<const float> logits, double temperature = 1,
                                             std::span<const float> content_free = {});

}  // namespace ganglion::llm
