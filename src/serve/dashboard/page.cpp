#include "serve/dashboard/page.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <map>

#include "agent/reason/diagnosis.h"
#include "agent/troubleshoot/fault.h"
#include "base/status.h"
#include "serve/dashboard/sources.h"

namespace ganglion::serve::dashboard {
namespace {

std::string hash_source(const std::string& text) {
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const uint8_t*>(text.data()), text.size(), digest.data());
  std::array<uint8_t, 2 * SHA256_DIGEST_LENGTH> base64{};
  const int size = EVP_EncodeBlock(base64.data(), digest.data(), digest.size());
  return "'sha256-" + std::string(base64.begin(), base64.begin() + size) + "'";
}

JsonObject titles_of_kinds() {
  JsonObject titles;
  for (size_t index = 0; index < agent::kDiagnosisCount; ++index) {
    const auto& kind = words(static_cast<agent::Diagnosis>(index));
    titles.add(kind.name, kind.title);
  }
  for (size_t index = 0; index < agent::kFaultCount; ++index) {
    const auto& kind = words(static_cast<agent::Fault>(index));
    titles.add(kind.name, kind.title);
  }
  return titles;
}

// Only a '<' can end a script element, and JSON has one only inside a string.
std::string inert(std::string_view json) {
  std::string text;
  for (const char c : json) c == '<' ? text += "\\u003c" : text += c;
  return text;
}

// One pass, so that no part is searched for the name of another.
std::string filled(std::string_view text, const std::map<std::string_view, std::string>& parts) {
  std::string out;
  for (size_t open = 0; (open = text.find("{{")) != std::string_view::npos;) {
    const size_t close = text.find("}}", open);
    out += text.substr(0, open);
    out += parts.at(text.substr(open + 2, close - open - 2));
    text.remove_prefix(close + 2);
  }
  return out += text;
}

Page assembled(const std::string& script, JsonObject given, std::string_view may_connect_to) {
  const std::string sheet = style();
  // With no trusted type, the browser refuses to turn any string into markup or code.
  const std::string policy = fmt::format(
      "default-src 'none'; script-src {}; style-src {}; img-src data:; connect-src {}; "
      "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; "
      "trusted-types 'none'",
      hash_source(script), hash_source(sheet), may_connect_to);
  given.add("version", GANGLION_VERSION).add("titles", titles_of_kinds());
  return {filled(markup(), {{"policy", policy},
                            {"style", sheet},
                            {"given", inert(given.str())},
                            {"script", script}}),
          policy};
}

}  // namespace

Page live_page() { return assembled(live_script(), {}, "'self'"); }

Page report_page(JsonObject report) {
  return assembled(report_script(), std::move(report), "'none'");
}

}  // namespace ganglion::serve::dashboard
