#include "llm/text/byte_alphabet.h"

#include <array>
#include <cstdint>

namespace ganglion::llm {
namespace {

struct Alphabet {
  std::array<uint16_t, 256> characters{};
  std::array<int16_t, 0x144> bytes{};  // -1 for a character that is not in the alphabet.
};

constexpr Alphabet kAlphabet = [] {
  Alphabet alphabet;
  alphabet.bytes.fill(-1);
  uint16_t spare = 0x100;
  for (int byte = 0; byte < 256; ++byte) {
    const bool prints = (byte > ' ' && byte <= '~') || (byte > 0xa0 && byte != 0xad);
    alphabet.characters[byte] = prints ? byte : spare++;
    alphabet.bytes[alphabet.characters[byte]] = static_cast<int16_t>(byte);
  }
  return alphabet;
}();

}  // namespace

std::string spell_bytes(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes) {
    const unsigned point = kAlphabet.characters[static_cast<uint8_t>(byte)];
    if (point >= 0x80) spelling += static_cast<char>(0xc0 | point >> 6);
    spelling += static_cast<char>(point >= 0x80 ? 0x80 | (point & 0x3f) : point);
  }
  return spelling;
}

std::optional<std::string> bytes_of_spelling(std::string_view spelling) {
  std::string bytes;
  for (size_t i = 0; i < spelling.size(); ++i) {
    size_t point = static_cast<uint8_t>(spelling[i]);
    if (point >= 0x80) {
      ++i;
      if (point < 0xc2 || i == spelling.size() || (spelling[i] & 0xc0) != 0x80) return std::nullopt;
      point = (point & 0x3f) << 6 | (spelling[i] & 0x3f);
    }
    if (point >= kAlphabet.bytes.size() || kAlphabet.bytes[point] < 0) return std::nullopt;
    bytes += static_cast<char>(kAlphabet.bytes[point]);
  }
  return bytes;
}

}  // namespace ganglion::llm
