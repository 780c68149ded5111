#include <cstdlib>

#include "agent/defend/inputs.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static ganglion::agent::defend::Inputs inputs({}, false, {});
  const bool is_read =
      inputs.restore("ganglion-baselines 1\n" + std::string(data, data + size)).ok();
  if (is_read && !inputs.restore(inputs.save()).ok()) std::abort();
  return 0;
}
