#include "agent/reason/builtin_recipe.h"

#include "base/embed.h"

GANGLION_EMBED(recipe, GANGLION_RECIPE);

namespace ganglion::agent {

std::span<const uint8_t> builtin_recipe() { return recipe(); }

}  // namespace ganglion::agent
