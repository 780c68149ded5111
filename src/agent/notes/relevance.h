#pragma once

#include <functional>
#include <optional>
#include <span>

#include "agent/notes/note.h"
#include "agent/perceive/incident.h"

namespace ganglion::agent {

// A note whose addresses, ports and hours fit an incident.
struct RelevantNote {
  const Note* note = nullptr;
  std::string wording;  // With "this host", "this sender" or "another host" for each address.
  // It covers only a part of the incident, or names a machine that has no known address. What it
  // asks is then put to the operator instead of being done.
  bool in_doubt = false;
};

enum class Party : uint8_t { kHost, kSender, kOther };

// The note as the model reads it, with words in place of its addresses.
std::string wording_for(const Note& note, const std::function<Party(const Mention&)>& party_of);

// `subjects` are the names of the incident's traffic.
std::optional<RelevantNote> relevance(const Note& note, const Incident& incident,
                                      std::span<const std::string> subjects);

}  // namespace ganglion::agent
