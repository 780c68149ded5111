#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "nic/capture/reader.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const int file = memfd_create("capture", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, data, size, 0) < 0) std::abort();
  auto reader = ganglion::nic::CaptureReader::open("/proc/self/fd/" + std::to_string(file));
  while (reader.ok()) {
    const auto frames = reader->read();
    if (!frames.ok() || frames->empty()) break;
    for (const ganglion::nic::Frame& frame : *frames) {
      if (frame.bytes.size() > frame.wire_length || frame.time_ns < 0) std::abort();
    }
  }
  return 0;
}
