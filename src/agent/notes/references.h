#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "agent/notes/note.h"

namespace ganglion::agent {

// A stretch of a note that points at traffic or at a link.
struct Reference {
  size_t begin = 0;  // Byte offsets in the note.
  size_t end = 0;
  const Mention* address = nullptr;
  std::vector<PortRange> ports;  // With an address, both must fit.
  std::string interface;
  // Such as "backups" or "lte". Beside any of the above it names that; alone it stands for it.
  std::string_view name;
  bool names_a_link = false;

  bool is_only_a_name() const { return address == nullptr && ports.empty() && interface.empty(); }
};

// In order. `interfaces` are known to be such, whatever they look like.
std::vector<Reference> references_in(const Note& note, std::span<const std::string> interfaces);

// "lte" for wwan0 or lte1; empty if the name tells nothing.
std::string_view link_name_of(std::string_view interface);

}  // namespace ganglion::agent
