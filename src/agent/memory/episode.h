#pragma once

#include "agent/live/job.h"
#include "base/json_text.h"

namespace ganglion::agent::memory {

// A remedy that went in, or that the operator turned down.
struct Attempt {
  int64_t number = 0;
  Remedy remedy;
  int64_t started_ns = 0;
  std::optional<int64_t> ended_ns;
  std::string outcome;  // in_force, rolled_back, released, rejected or interrupted.
  std::string observation;
  std::optional<double> relief;
  std::optional<bool> helped;
  std::optional<bool> operator_agreed;
};

// One event, from the first decision on it to its end.
struct Episode {
  int64_t id = 0;
  std::string job;
  Concern concern;            // The latest decision.
  std::string without_model;  // Why no model had a part in it.
  int64_t started_ns = 0;
  std::optional<int64_t> ended_ns;
  std::string outcome;
  std::vector<Attempt> attempts;
};

std::string_view stance_name(Stance stance);
// "drop dst host 10.0.0.1".
std::string rule_text(const rules::Rule& rule);
JsonObject rule_json(const rules::Rule& rule);
JsonObject held_json(const rules::HeldRule& held);
std::string steps_json(std::span<const Step> steps);
std::string remedies_json(std::span<const Remedy> remedies);
std::string number_or_null(const std::optional<double>& number);
std::vector<std::string> prefix_texts(std::span<const nic::Prefix> prefixes);
// Those that single out its packets.
std::vector<nic::Prefix> prefixes_of(const rules::Match& match);
// The addresses and prefixes that stand in a text.
std::vector<nic::Prefix> prefixes_in(std::string_view text);

}  // namespace ganglion::agent::memory
