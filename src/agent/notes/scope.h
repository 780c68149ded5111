#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/notes/note.h"

namespace ganglion::agent {

// Some traffic, as a note may point at it.
struct TrafficScope {
  std::vector<nic::Prefix> hosts;  // At either end. Empty if unknown, or if it is all traffic.
  std::vector<uint16_t> ports;     // Likewise.
};

struct LinkScope {
  std::string interface;
  std::optional<nic::Address> gateway;
};

// What a move or a fault touches.
struct NoteScope {
  TrafficScope traffic;
  LinkScope link;
  LinkScope main_link;     // The one that a reroute leaves.
  TrafficScope bystander;  // Notes on it are read too: a goal may forbid a means to reach it.
  // A move on unknown traffic may hit any host. A fault with no host is on none.
  bool may_be_any_traffic = false;
  int64_t unix_ns = 0;
};

// A note as the model reads it: "this host" or "another host" stands for each address, port or
// name of traffic, and "this link", "the main link" or "another link" for each link.
struct ScopedNote {
  const Note* note = nullptr;
  std::string wording;
  bool is_specific = false;  // It points at this traffic or link, and is not for the whole site.
  bool in_doubt = false;     // It takes a name for ours that no note ties to an address or link.
};

// The notes that may speak of the scope at its time. Names such as "the backups" and "the LTE link"
// mean what other notes tie them to ("wwan0 is the LTE link"). A note with several names that
// nothing ties down comes once for each.
std::vector<ScopedNote> notes_on(const NoteScope& scope, std::span<const Note> notes);

}  // namespace ganglion::agent
