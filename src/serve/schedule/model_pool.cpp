#include "serve/schedule/model_pool.h"

#include <algorithm>

#include "base/text.h"

namespace ganglion::serve {

Engine* ModelPool::find(const models::ModelCard& card, size_t context) const {
  for (const auto& engine : engines_) {
    if (engine->weights_stamp == card.weights_stamp && engine->holds(context)) return engine.get();
  }
  return nullptr;
}

uint64_t ModelPool::used() const {
  uint64_t bytes = 0;
  for (const auto& engine : engines_) bytes += engine->bytes;
  return bytes;
}

uint64_t ModelPool::room() const {
  uint64_t bytes = budget_;
  for (const auto& engine : engines_) bytes -= engine->is_pinned ? engine->bytes : 0;
  return bytes;
}

Status ModelPool::could_hold(const Engine& engine) const {
  const auto is_pinned = [](const auto& each) { return each->is_pinned; };
  if (std::count_if(engines_.begin(), engines_.end(), is_pinned) >=
      static_cast<ptrdiff_t>(max_engines_))
    return failure(Code::kSystem, "preloaded models take every place that model.max_loaded allows");
  if (engine.bytes <= room()) return {};
  return failure(Code::kSystem,
                 "it needs {} with a context of {} tokens, and the memory budget has room for {}",
                 with_si_prefix(static_cast<double>(engine.bytes), "B"), engine.options.context,
                 with_si_prefix(static_cast<double>(room()), "B"));
}

Engine* ModelPool::victim_for(const Engine& engine) const {
  if (Engine* shorter = find(*engine.card)) return shorter;
  if (engines_.size() < max_engines_ && used() + engine.bytes <= budget_) return nullptr;
  const auto order = [](const Engine& each) {
    return std::tuple(each.is_pinned, each.users > 0, each.last_used);
  };
  return std::min_element(engines_.begin(), engines_.end(),
                          [&](const auto& a, const auto& b) { return order(*a) < order(*b); })
      ->get();
}

Clock::time_point ModelPool::expiry(const Engine& engine) {
  constexpr Seconds kForEver{1e9};
  if (engine.is_pinned || engine.keep_alive < Seconds(0) || engine.keep_alive > kForEver)
    return kNoDeadline;
  return (engine.users > 0 ? Clock::now() : engine.last_used) +
         std::chrono::duration_cast<Clock::duration>(engine.keep_alive);
}

Engine* ModelPool::next_to_expire() const {
  Engine* first = nullptr;
  for (const auto& engine : engines_) {
    if (engine->users == 0 && expiry(*engine) < (first != nullptr ? expiry(*first) : kNoDeadline))
      first = engine.get();
  }
  return first;
}

std::unique_ptr<Engine> ModelPool::take(const Engine& engine) {
  const auto found = std::find_if(engines_.begin(), engines_.end(),
                                  [&](const auto& each) { return each.get() == &engine; });
  std::unique_ptr<Engine> taken = std::move(*found);
  engines_.erase(found);
  return taken;
}

}  // namespace ganglion::serve
