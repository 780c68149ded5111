#pragma once

#include <array>
#include <map>

#include "llm/grammar/grammar.h"

namespace ganglion::llm {

// Reads text byte by byte against a grammar. States and steps are made when first needed and then
// kept, so that a step is usually one lookup. Not thread-safe.
class Automaton {
 public:
  using State = int32_t;
  static constexpr State kDead = 0;
  static constexpr State kStart = 1;
  // A step that would pass one of these limits leads to kDead.
  static constexpr size_t kMaxStates = 1 << 15;
  static constexpr size_t kMaxDepth = 256;
  static constexpr size_t kMaxReadings = 1024;
  static constexpr size_t kMaxStoredPlaces = 1 << 22;

  explicit Automaton(Grammar grammar);
  Automaton(const Automaton&) = delete;
  Automaton& operator=(const Automaton&) = delete;

  State step(State state, uint8_t byte) {
    const State known = nodes_[state].next[byte];
    return known >= 0 ? known : make_step(state, byte);
  }
  State step(State state, std::string_view text);

  bool accepts(State state) const;
  // The bytes that must come next, up to the first choice or the end.
  std::string forced_text(State state);
  // The shortest text that leads to acceptance from a live state.
  std::string completion(State state) const;
  // Steps that a limit cut short.
  size_t refused() const { return refused_; }
  size_t memory_bytes() const {
    return grammar_.memory_bytes() + nodes_.capacity() * sizeof(Node) +
           stored_readings_ * sizeof(Reading) + stored_places_ * sizeof(Place);
  }

 private:
  // What is left of one choice of one rule.
  struct Place {
    const Grammar::Rule* next;
    const Grammar::Rule* end;
    auto operator<=>(const Place&) const = default;
  };
  // One way to read the text so far, innermost place last. That place is before a rule for one
  // byte. Empty if the text is whole.
  using Reading = std::vector<Place>;
  using Readings = std::vector<Reading>;

  struct Node {
    const Readings* readings;
    std::array<State, 256> next;
  };

  static Reading advanced(Reading reading);
  State make_step(State state, uint8_t byte);
  State state_of(Readings open);

  Grammar grammar_;
  Grammar::Sequence root_;
  std::map<Readings, State> states_;
  std::vector<Node> nodes_;
  size_t stored_readings_ = 0;
  size_t stored_places_ = 0;
  size_t refused_ = 0;
};

}  // namespace ganglion::llm
