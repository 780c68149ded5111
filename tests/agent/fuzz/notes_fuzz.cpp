#include <cstdlib>

#include "agent/notes/scope.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto notes = ganglion::agent::parse_notes({reinterpret_cast<const char*>(data), size});
  if (!notes.ok()) return 0;
  ganglion::agent::notes_on({.link = {"eth0"}, .may_be_any_traffic = true}, *notes);
  for (const ganglion::agent::Note& note : *notes) {
    note.schedule.holds_at(0);
    for (const ganglion::agent::Mention& mention : note.mentions) {
      if (mention.begin >= mention.end || mention.end > note.text.size()) std::abort();
    }
  }
  return 0;
}
