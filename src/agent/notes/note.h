#pragma once

#include <string>
#include <vector>

#include "agent/notes/schedule.h"
#include "nic/address.h"

namespace ganglion::agent {

// An address, prefix or range where a note names it.
struct Mention {
  enum class Role : uint8_t { kAny, kSender, kReceiver, kException };

  nic::Address first;
  nic::Address last;
  Role role = Role::kAny;
  size_t begin = 0;  // Byte offsets in the note.
  size_t end = 0;
  size_t clause = 0;

  // As an address, a prefix or a range.
  std::string to_string() const;
  bool contains(nic::Address address) const {
    return address.is_v4() == first.is_v4() && address >= first && address <= last;
  }
};

struct PortRange {
  uint16_t low = 0;
  uint16_t high = 0;
};

// An operator's note, with the parts that code can resolve.
struct Note {
  size_t line = 0;
  std::string text;
  std::vector<Mention> mentions;
  std::vector<PortRange> ports;
  std::vector<size_t> port_offsets;         // Of the word that names each of `ports`.
  std::vector<std::string> portless_words;  // Of the clauses that name no port.
  std::string host_name;  // A machine that it names without an address, such as "web01".
  Schedule schedule;
};

constexpr size_t kMaxNotes = 1000;
constexpr size_t kMaxNoteBytes = 1000;

// One note a line, in UTF-8. Blank lines and lines that start with '#' are skipped. A mistyped
// address is an error, because skipping it would turn a note on one host into a note on all.
Result<std::vector<Note>> parse_notes(std::string_view text);
Result<std::vector<Note>> load_notes(const std::string& path);

}  // namespace ganglion::agent
