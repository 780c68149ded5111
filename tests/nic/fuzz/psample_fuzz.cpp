#include <cstdlib>

#include "nic/port/psample.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto sample = ganglion::nic::decode_psample({data, size});
  if (sample && (sample->frame.weight == 0 || &sample->frame.bytes.back() >= data + size)) {
    std::abort();
  }
  return 0;
}
