#include <cstdlib>

#include "nic/packet/parser.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ganglion::nic;
  for (const LinkType link : {LinkType::kEthernet, LinkType::kRaw, LinkType::kNull,
                              LinkType::kLinuxCooked, LinkType::kLinuxCooked2}) {
    Packet packet;
    Bytes payload;
    if (parse({{data, size}, 0, 1500, link}, packet, payload) == ParseOutcome::kParsed &&
        !payload.empty() && payload.data() + payload.size() > data + size) {
      std::abort();
    }
  }
  return 0;
}
