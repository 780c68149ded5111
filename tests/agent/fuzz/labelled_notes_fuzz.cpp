#include "agent/evaluate/job_notes.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace agent = ganglion::agent;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  (void)agent::parse_labelled_notes(text);
  (void)agent::parse_job_notes(text, agent::Matter::kMove);
  (void)agent::parse_job_notes(text, agent::Matter::kFault);
  return 0;
}
