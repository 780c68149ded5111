#include "agent/evaluate/labelled_notes.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  (void)ganglion::agent::parse_labelled_notes({reinterpret_cast<const char*>(data), size});
  return 0;
}
