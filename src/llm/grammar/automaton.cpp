#include "llm/grammar/automaton.h"

#include <algorithm>
#include <set>

namespace ganglion::llm {

Automaton::Automaton(Grammar grammar) : grammar_(std::move(grammar)), root_{grammar_.root()} {
  state_of({});
  // The start must exist even where a limit leaves it with no reading.
  if (state_of({Reading{Place{root_.data(), root_.data() + 1}}}) == kDead)
    nodes_.push_back(nodes_.front());
}

// A finished place is dropped at once, so that a rule which ends in itself takes no depth.
Automaton::Reading Automaton::advanced(Reading reading) {
  if (++reading.back().next == reading.back().end) reading.pop_back();
  return reading;
}

Automaton::State Automaton::state_of(Readings open) {
  Readings ready;
  std::set<Reading> seen;
  while (!open.empty()) {
    Reading reading = std::move(open.back());
    open.pop_back();
    if (reading.size() > kMaxDepth || ready.size() == kMaxReadings ||
        seen.size() == 8 * kMaxReadings) {
      ++refused_;
      continue;
    }
    if (!seen.insert(reading).second) continue;
    if (reading.empty() || grammar_[*reading.back().next].bytes.any()) {
      ready.push_back(std::move(reading));
      continue;
    }
    for (const Grammar::Sequence& parts : grammar_[*reading.back().next].choices) {
      open.push_back(advanced(reading));
      if (!parts.empty()) open.back().push_back({parts.data(), parts.data() + parts.size()});
    }
  }
  std::sort(ready.begin(), ready.end());
  if (const auto known = states_.find(ready); known != states_.end()) return known->second;
  if (nodes_.size() == kMaxStates || stored_places_ > kMaxStoredPlaces) {
    ++refused_;
    return kDead;
  }
  stored_readings_ += ready.size();
  for (const Reading& reading : ready) stored_places_ += reading.size();
  const auto made = states_.emplace(std::move(ready), static_cast<State>(nodes_.size())).first;
  nodes_.emplace_back(Node{&made->first}).next.fill(-1);
  return made->second;
}

Automaton::State Automaton::make_step(State state, uint8_t byte) {
  const Readings& readings = *nodes_[state].readings;
  const auto takes = [&](const Reading& reading, size_t value) {
    return !reading.empty() && grammar_[*reading.back().next].bytes[value];
  };
  Readings open;
  Grammar::ByteSet alike = Grammar::ByteSet().set();
  for (const Reading& reading : readings) {
    if (reading.empty()) continue;
    const Grammar::ByteSet& bytes = grammar_[*reading.back().next].bytes;
    alike &= takes(reading, byte) ? bytes : ~bytes;
    if (takes(reading, byte)) open.push_back(advanced(reading));
  }
  const State next = state_of(std::move(open));
  for (size_t value = 0; value < alike.size(); ++value) {
    if (alike[value]) nodes_[state].next[value] = next;
  }
  return next;
}

Automaton::State Automaton::step(State state, std::string_view text) {
  for (size_t at = 0; at < text.size() && state != kDead; ++at) {
    state = step(state, static_cast<uint8_t>(text[at]));
  }
  return state;
}

bool Automaton::accepts(State state) const {
  const Readings& readings = *nodes_[state].readings;
  return !readings.empty() && readings.front().empty();
}

std::string Automaton::forced_text(State state) {
  std::string text;
  while (state != kDead && !accepts(state)) {
    Grammar::ByteSet bytes;
    for (const Reading& reading : *nodes_[state].readings)
      bytes |= grammar_[*reading.back().next].bytes;
    if (bytes.count() != 1) break;
    const char byte = grammar_[*nodes_[state].readings->front().back().next].shortest->front();
    state = step(state, static_cast<uint8_t>(byte));
    if (state != kDead) text += byte;
  }
  return text;
}

std::string Automaton::completion(State state) const {
  std::optional<std::string> best;
  for (const Reading& reading : *nodes_[state].readings) {
    std::string text;
    for (auto place = reading.rbegin(); place != reading.rend(); ++place) {
      for (const Grammar::Rule* rule = place->next; rule != place->end; ++rule)
        text += *grammar_[*rule].shortest;
    }
    if (!best || text.size() < best->size()) best = std::move(text);
  }
  return best.value_or(*grammar_[grammar_.root()].shortest);
}

}  // namespace ganglion::llm
