#include "agent/perceive/payload.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ganglion::agent::read_dns_query({data, size}, size);
  ganglion::agent::read_http_path({data, size});
  return 0;
}
