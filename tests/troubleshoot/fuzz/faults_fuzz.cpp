#include "agent/troubleshoot/capture_faults.h"

// Records of a length, a pause and a frame.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ganglion;
  agent::CaptureDiagnosis diagnosis({});
  int64_t time = 0;
  for (nic::Bytes rest(data, size); rest.size() >= 2;) {
    const nic::Bytes bytes = rest.subspan(2, std::min<size_t>(rest[0], rest.size() - 2));
    time += int64_t{rest[1]} * rest[1] * 1'000'000;
    const nic::Frame frame{bytes, time, 1514};
    diagnosis.observe({&frame, 1});
    rest = rest.subspan(2 + bytes.size());
  }
  for (const agent::CapturedFault& fault : diagnosis.finish({}).faults) {
    if (fault.finding.explanation().empty() || fault.finding.advice().empty()) __builtin_trap();
  }
  return 0;
}
