#pragma once

#include "rules/enforce/enforcer.h"

// What a rule in normal form must satisfy, whatever the back end.
namespace ganglion::rules {

// Whether it has the parameters that its action needs, and no others.
Status check_action(const Rule& rule);
Status check_width(const Rule& rule, const Limits& limits);
// As BackEnd::cannot_express().
std::string beyond_every_back_end(const Match& match);

}  // namespace ganglion::rules
