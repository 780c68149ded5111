#pragma once

#include "agent/reason/judge.h"

namespace ganglion::agent {

Diagnosis diagnose_by_rule(const Evidence& evidence);

// The mildest outcome that the twin shows to work: a harmless drop, a harmless challenge, a rate
// limit within the collateral limit, or else the operator.
Choice choose_by_rule(Diagnosis diagnosis, const Plan& plan);

Reading read_by_keyword(std::string_view note, std::string_view subject);
Leave leave_by_keyword(std::string_view note, std::string_view subject);
Handling handling_by_keyword(std::string_view note, std::string_view subject);
Reading feedback_by_keyword(std::string_view comment);

// Always certain.
class HeuristicJudge final : public Judge {
 public:
  Result<Belief> diagnose(const Evidence& evidence) override;
  Result<Belief> choose(const Evidence& evidence, Diagnosis diagnosis, const Plan& plan) override;
  Result<Belief> read(std::string_view note, std::string_view subject) override;
  Result<Belief> consult(Matter matter, std::string_view words, std::string_view subject) override;
};

}  // namespace ganglion::agent
