#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace ganglion::llm {

// The places in a layer where its activations can be seen, in the order they are reached.
enum class Tap : uint8_t {
  kLayerInput,
  kAttentionInput,  // What the query, key and value projections read.
  kAttended,        // What the attention's output projection reads.
  kFfnInput,        // What the gate and up projections read.
  kGated,           // What the down projection reads.
  kLayerOutput,
};

class Observer {
 public:
  virtual ~Observer() = default;

  // One row for each token of a batch, valid during the call. Runs on the session's caller.
  virtual void see(size_t layer, Tap tap, std::span<const float> rows) = 0;
};

}  // namespace ganglion::llm
