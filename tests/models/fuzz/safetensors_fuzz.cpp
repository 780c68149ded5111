#include <algorithm>

#include "llm/format/layout.h"
#include "models/convert/safetensors.h"

// The input is the header. Its length and some data are supplied around it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  (void)ganglion::models::parse_safetensors({data, size});
  std::vector<uint8_t> file(8 + size + 64);
  ganglion::llm::store<uint64_t>(file.data(), size);
  std::copy_n(data, size, file.begin() + 8);
  if (const auto tensors = ganglion::models::parse_safetensors(file); tensors.ok()) {
    for (const auto& named : *tensors) named.second.to_floats();
  }
  return 0;
}
