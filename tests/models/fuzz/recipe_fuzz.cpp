#include <algorithm>
#include <cstdlib>

#include "models/recipe.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // The magic number and version are given, so that no time goes into finding them.
  std::vector<uint8_t> bytes{'G', 'G', 'U', 'F', 3, 0, 0, 0};
  std::copy_n(data, size, std::back_inserter(bytes));
  const auto recipe = ganglion::models::Recipe::parse(bytes);
  if (!recipe.ok()) return 0;
  // The rewrite checks only the last index of a selection against the model.
  const auto& edits = recipe->edits();
  if (!std::is_sorted(edits.layers.begin(), edits.layers.end())) std::abort();
  for (const auto& [layer, kept] : edits.channels) {
    if (!std::is_sorted(kept.begin(), kept.end())) std::abort();
  }
  return 0;
}
