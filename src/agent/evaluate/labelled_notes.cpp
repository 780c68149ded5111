#include "agent/evaluate/labelled_notes.h"

#include <algorithm>

#include "agent/evaluate/traffic_types.h"
#include "base/embed.h"
#include "base/text.h"

GANGLION_EMBED(validation_notes, GANGLION_VALIDATION_NOTES);
GANGLION_EMBED(final_notes, GANGLION_FINAL_NOTES);

namespace ganglion::agent {
namespace {

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return trimmed(part);
}

Result<Reading> reading_named(std::string_view label) {
  for (size_t index = 0; index < kReadingCount; ++index) {
    if (name(static_cast<Reading>(index)) == ascii_lowercase(label))
      return static_cast<Reading>(index);
  }
  return invalid("'{}' is not one of none, allow, ask, limit, drop", printable(label));
}

Result<LabelledNote> parse_line(std::string_view line) {
  if (std::count(line.begin(), line.end(), '\t') != 3) {
    return invalid("expected 4 tab-separated fields");
  }
  LabelledNote note;
  GANGLION_ASSIGN(note.meaning, reading_named(take_until(line, '\t')));
  note.topic = ascii_lowercase(take_until(line, '\t'));
  GANGLION_ASSIGN(note.otherwise, reading_named(take_until(line, '\t')));
  note.text = trimmed(line);
  if (!is_topic(note.topic)) return invalid("'{}' is not a topic", printable(note.topic));
  return note;
}

}  // namespace

Result<std::vector<LabelledNote>> parse_labelled_notes(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<LabelledNote> notes;
  std::string family = "plain";
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = take_until(text, '\n');
    if (line.starts_with('#')) {
      family = printable(trimmed(line.substr(1)));
    } else if (!line.empty()) {
      const auto note = parse_line(line);
      GANGLION_TRY(note.status().within(fmt::format("line {}", number)));
      notes.push_back(*note);
      notes.back().family = family;
    }
  }
  if (notes.empty()) return invalid("it holds no labelled notes");
  return notes;
}

Result<std::vector<LabelledNote>> held_out_notes(std::string_view split) {
  if (split != "validation" && split != "final") {
    return invalid("'{}' is neither validation nor final", printable(split));
  }
  const std::span<const uint8_t> bytes = split == "final" ? final_notes() : validation_notes();
  return parse_labelled_notes({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace ganglion::agent
