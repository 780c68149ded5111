#pragma once

// A byte-level vocabulary spells each byte as one printable character: itself where Latin-1
// prints it, and otherwise the next free character from U+0100.

#include <optional>
#include <string>
#include <string_view>

namespace ganglion::llm {

std::string spell_bytes(std::string_view bytes);
// Nothing if `spelling` has a character outside the alphabet.
std::optional<std::string> bytes_of_spelling(std::string_view spelling);

}  // namespace ganglion::llm
