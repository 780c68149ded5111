#pragma once

#include "agent/live/journal.h"

namespace ganglion::fleet {

// What one agent tells the others of one of its episodes.
struct Report {
  enum class Type : uint8_t {
    kIncident,   // It has decided on something.
    kVerified,   // A remedy has been seen to help.
    kWithdrawn,  // It was rolled back, or the operator called the decision wrong.
  };
  static constexpr size_t kMaxRules = 32;

  Type type = Type::kIncident;
  std::string origin;  // Tells apart agents of one name, and an agent from its earlier self.
  int64_t episode = 0;
  int64_t since_ns = 0;  // When what it tells of began.
  std::string job;
  std::string kind;
  std::string target;
  std::string remedy;
  std::optional<double> relief;
  std::vector<rules::Rule> rules;  // Only those against an attack.

  std::string id() const;
  std::string json() const;
  // Rules that this version cannot read are left out, all together.
  static Result<Report> parse(std::string_view json);
  // Empty for an event that the fleet need not hear of.
  static std::optional<Report> of(const agent::live::Event& event, const std::string& origin);
};

std::string_view name(Report::Type type);

}  // namespace ganglion::fleet
