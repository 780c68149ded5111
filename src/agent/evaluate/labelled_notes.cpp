#include "agent/evaluate/labelled_notes.h"

#include <algorithm>

#include "agent/evaluate/traffic_types.h"
#include "base/embed.h"
#include "base/text.h"

GANGLION_EMBED(held_out_files, GANGLION_HELD_OUT_NOTES);

namespace ganglion::agent {
namespace {

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return trimmed(part);
}

Result<Reading> reading_named(std::string_view label) {
  for (size_t index = 0; index < kReadingCount; ++index) {
    if (name(static_cast<Reading>(index)) == label) return static_cast<Reading>(index);
  }
  return invalid("'{}' is not one of none, allow, ask, limit, drop", printable(label));
}

Result<LabelledNote> note_of(const LabelledRow& row) {
  LabelledNote note{.topic = row.topic, .text = row.text, .family = row.family};
  GANGLION_ASSIGN(note.meaning, reading_named(row.meaning));
  GANGLION_ASSIGN(note.otherwise, reading_named(row.otherwise));
  if (!is_topic(note.topic)) return invalid("'{}' is not a topic", printable(note.topic));
  return note;
}

}  // namespace

Status for_each_row(std::string_view text, const std::function<Status(const LabelledRow&)>& take) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  LabelledRow row{.family = "plain"};
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = take_until(text, '\n');
    if (line.starts_with('#')) {
      row.family = printable(trimmed(line.substr(1)));
    } else if (!line.empty()) {
      if (std::count(line.begin(), line.end(), '\t') != 3)
        return invalid("line {}: expected 4 tab-separated fields", number);
      for (std::string* label : {&row.meaning, &row.topic, &row.otherwise})
        *label = ascii_lowercase(take_until(line, '\t'));
      row.text = trimmed(line);
      GANGLION_TRY(take(row).within(fmt::format("line {}", number)));
    }
  }
  return row.text.empty() ? invalid("it holds no labelled notes") : Status();
}

Result<std::vector<LabelledNote>> parse_labelled_notes(std::string_view text) {
  std::vector<LabelledNote> notes;
  GANGLION_TRY(for_each_row(text, [&](const LabelledRow& row) -> Status {
    GANGLION_ASSIGN(LabelledNote note, note_of(row));
    notes.push_back(std::move(note));
    return {};
  }));
  return notes;
}

std::string filled_in(std::string text, std::string_view placeholder, std::string_view words) {
  for (size_t at = 0; (at = text.find(placeholder, at)) != std::string::npos; at += words.size())
    text.replace(at, placeholder.size(), words);
  return text;
}

Result<std::string_view> held_out_text(std::string_view job, std::string_view split) {
  if (split != "validation" && split != "final") {
    return invalid("'{}' is neither validation nor final", printable(split));
  }
  const std::span<const uint8_t> bytes = held_out_files();
  const std::string_view all(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const std::string heading = fmt::format("\n## {} {}\n", job, split);
  const size_t at = all.find(heading);
  if (at == std::string_view::npos) return invalid("there are no notes on {}", printable(job));
  const std::string_view rest = all.substr(at + heading.size());
  return rest.substr(0, rest.find("\n## "));
}

}  // namespace ganglion::agent
