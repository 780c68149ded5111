#pragma once

#include <bitset>
#include <optional>

#include "agent/evaluate/labelled_notes.h"
#include "agent/reason/decide_congestion.h"
#include "agent/reason/decide_fault.h"
#include "base/random.h"

namespace ganglion::agent {

// A labelled note on congestion or faults. Its topics count SteeringMove::Kind or Fault, and its
// meanings are values of Leave or Handling. docs/evaluation.md gives the format.
struct JobNote {
  std::bitset<kFaultCount> topics;
  bool is_general = false;  // Its topic is "any".
  size_t meaning = 0;
  size_t mirrored = 0;  // For the traffic or link that it sets against its own, or does not name.
  std::optional<size_t> otherwise;  // Outside its topics; empty if a reader could not tell.
  bool has_two_sides = false;
  std::string text;
  std::string family;

  bool has(std::string_view placeholder) const { return text.find(placeholder) != text.npos; }
};

// `matter` is kMove or kFault.
Result<std::vector<JobNote>> parse_job_notes(std::string_view text, Matter matter);
size_t silence_on(Matter matter);

// A made-up site for one note: two kinds of traffic, three links, and what the note calls each.
class Stage {
 public:
  Stage(const JobNote& note, Matter matter, Random& random);

  // The note, with words in its placeholders.
  const std::string& text() const { return text_; }
  // Lines that tie the names in it to addresses and links.
  const std::string& definitions() const { return definitions_; }
  // Whether there is a side that the note's `mirrored` meaning is for.
  bool has_mirror() const { return mirrors_traffic_ || mirrors_link_; }

  // What the note asks on a topic; empty if its labels do not say.
  std::optional<size_t> meaning(size_t topic, bool mirrored) const;
  CongestionFacts congestion() const;
  SteeringMove move(SteeringMove::Kind kind, bool mirrored) const;
  FaultFacts fault(bool mirrored) const;

 private:
  std::string call(const TrafficScope& traffic, std::string_view name, Random& random);
  std::string call(LinkScope& link, std::string_view name, Random& random);

  const JobNote& note_;
  Matter matter_;
  std::array<TrafficScope, 2> traffic_;  // {it} and {rest}.
  LinkScope link_;
  LinkScope path_;
  LinkScope far_;
  bool protects_it_ = false;
  bool mirrors_traffic_ = false;
  bool mirrors_link_ = false;
  std::string text_;
  std::string definitions_;
};

// One of the note's topics, or with `inside` false any other if there is one.
size_t draw_topic(const JobNote& note, Matter matter, bool inside, Random& random);

// Noon UTC on Thursday 2026-01-01, when generated traffic starts too.
constexpr int64_t kStageUnixNs = 1'767'268'800 * nic::kSecond;

}  // namespace ganglion::agent
