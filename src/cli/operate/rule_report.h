#pragma once

#include "serve/http/fields.h"

// Answers about rules, for people.
namespace ganglion::cli {

void print_proposals(const serve::Fields& answer);
void print_allowlist(const serve::Fields& answer);
// The rules, and both of those.
void show_rules(const serve::Fields& answer);
void show_removed(const serve::Fields& answer);

}  // namespace ganglion::cli
