#pragma once

#include "llm/cache/prefix_tree.h"

namespace ganglion::llm {

// Consecutive tokens of one sequence. A batch is several runs, one after another.
struct Run {
  std::span<const Token> tokens;
  size_t position = 0;            // Of the first.
  std::span<const Block> blocks;  // The sequence's, with room for these tokens.
  size_t wanted = 0;              // How many of the last go all the way through the final layer.
};

}  // namespace ganglion::llm
