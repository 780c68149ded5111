#include <cstdlib>

#include "agent/live/site.h"
#include "serve/operate/operations.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ganglion;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  (void)agent::live::parse_allowlist(text);
  for (const nic::Prefix& prefix : agent::memory::prefixes_in(text)) {
    if (!nic::Prefix::parse(prefix.to_string()).ok()) std::abort();
  }
  if (const auto fields = serve::Fields::parse(text); fields.ok()) (void)serve::rule_from(*fields);
  return 0;
}
