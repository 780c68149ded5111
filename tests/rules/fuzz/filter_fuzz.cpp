#include <cstdlib>

#include "rules/filter_parser.h"
#include "rules/tcpdump_filter.h"

// Whatever is accepted must come back the same from its own words.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ganglion::rules;
  const auto match = parse_filter({reinterpret_cast<const char*>(data), size});
  if (!match.ok()) return 0;
  const std::string words = tcpdump_filter(*match);
  const auto again = parse_filter(words);
  if (words.size() <= kMaxFilterBytes && (!again.ok() || *again != *match)) std::abort();
  return 0;
}
