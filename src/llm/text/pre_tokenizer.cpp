#include "llm/text/pre_tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <utf8proc.h>

#include <array>
#include <cstdlib>

#include "llm/text/utf8.h"

namespace ganglion::llm {
namespace {

constexpr std::array<SplitRules, 4> kFamilies{{
    {"gpt-2", kGpt2Pattern, false, false, false},
    {"smollm", kGpt2Pattern, true, false, false},
    {"qwen2",
     R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
     false, true, false},
    {"llama-bpe",
     R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
     false, false, true},
}};

template <auto Free>
struct FreedBy {
  template <typename T>
  void operator()(T* pointer) const {
    Free(pointer);
  }
};

void free_memory(void* pointer) { std::free(pointer); }

using Regex = std::unique_ptr<pcre2_code, FreedBy<pcre2_code_free>>;

// PCRE2's \s also takes U+180E, which Unicode and the Hugging Face tokenizer do not call a space.
std::string with_unicode_spaces(std::string_view pattern) {
  constexpr std::string_view kSpaces = R"(\t-\r\x{85}\p{Z})";
  std::string out;
  bool in_class = false;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const std::string_view next = pattern.substr(i, 2);
    if (next == "\\s" || next == "\\S") {
      out += in_class ? std::string(kSpaces)
                      : fmt::format("[{}{}]", next[1] == 'S' ? "^" : "", kSpaces);
      ++i;
    } else {
      in_class = next[0] == '[' || (in_class && next[0] != ']');
      out += next[0];
    }
  }
  return out;
}

Result<Regex> compile(std::string_view pattern) {
  const std::string source = with_unicode_spaces(pattern);
  int error = 0;
  PCRE2_SIZE offset = 0;
  Regex regex(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                            PCRE2_UTF | PCRE2_UCP, &error, &offset, nullptr));
  if (!regex)
    return failure(Code::kSystem, "PCRE2 refused the tokenizer's pattern (error {})", error);
  pcre2_jit_compile(regex.get(), PCRE2_JIT_COMPLETE);  // If it fails, the interpreter is used.
  return regex;
}

// Cuts each of `parts` into the pattern's matches and the gaps between them.
std::vector<std::string_view> cut(const Regex& regex, const std::vector<std::string_view>& parts) {
  const std::unique_ptr<pcre2_match_data, FreedBy<pcre2_match_data_free>> match(
      pcre2_match_data_create(1, nullptr));
  const std::unique_ptr<pcre2_match_context, FreedBy<pcre2_match_context_free>> context(
      pcre2_match_context_create(nullptr));
  if (!match || !context) throw std::bad_alloc();
  pcre2_set_match_limit(context.get(), UINT32_MAX);  // These patterns take linear time.
  std::vector<std::string_view> words;
  for (std::string_view rest : parts) {
    while (!rest.empty()) {
      const int found = pcre2_match(regex.get(), reinterpret_cast<PCRE2_SPTR>(rest.data()),
                                    rest.size(), 0, PCRE2_NO_UTF_CHECK, match.get(), context.get());
      if (found == PCRE2_ERROR_NOMATCH) break;
      if (found < 0) throw std::bad_alloc();
      const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());
      if (bounds[0] > 0) words.push_back(rest.substr(0, bounds[0]));
      words.push_back(rest.substr(bounds[0], bounds[1] - bounds[0]));
      rest.remove_prefix(bounds[1]);
    }
    if (!rest.empty()) words.push_back(rest);
  }
  return words;
}

}  // namespace

// Each pattern cuts the words that the one before it left.
struct PreTokenizer::Patterns : std::vector<Regex> {};

std::optional<std::string_view> family_with(SplitRules rules) {
  for (const SplitRules& family : kFamilies) {
    rules.name = family.name;
    if (rules == family) return family.name;
  }
  return std::nullopt;
}

Result<PreTokenizer> PreTokenizer::named(std::string_view name) {
  PreTokenizer splitter;
  for (const SplitRules& family : kFamilies) {
    if (family.name == name) splitter.rules_ = &family;
  }
  if (splitter.rules_ == nullptr) {
    return failure(
        Code::kUnsupported,
        "the {} pre-tokenizer is not supported (only gpt-2, smollm, qwen2 and llama-bpe)", name);
  }
  const auto patterns = std::make_shared<Patterns>();
  if (splitter.rules_->isolates_digits) {
    GANGLION_ASSIGN(patterns->emplace_back(), compile(R"(\p{N})"));
  }
  GANGLION_ASSIGN(patterns->emplace_back(), compile(splitter.rules_->pattern));
  splitter.patterns_ = patterns;
  return splitter;
}

std::string PreTokenizer::normalize(std::string_view text) const {
  std::string valid = valid_utf8(text);
  if (!rules_->composes) return valid;
  uint8_t* composed = nullptr;
  const auto length = utf8proc_map(
      reinterpret_cast<const uint8_t*>(valid.data()), static_cast<utf8proc_ssize_t>(valid.size()),
      &composed, static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<uint8_t, FreedBy<free_memory>> owner(composed);
  if (length < 0) throw std::bad_alloc();
  return {reinterpret_cast<const char*>(composed), static_cast<size_t>(length)};
}

std::vector<std::string_view> PreTokenizer::split(std::string_view normalized) const {
  std::vector<std::string_view> words{normalized};
  for (const Regex& regex : *patterns_) words = cut(regex, words);
  return words;
}

}  // namespace ganglion::llm
