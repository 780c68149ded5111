#include <algorithm>

#include "llm/adapter.h"
#include "llm/format/gguf.h"

using namespace ganglion::llm;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // The magic number and version are given, so that no time goes into finding them.
  std::vector<uint8_t> bytes{'G', 'G', 'U', 'F', 3, 0, 0, 0};
  std::copy_n(data, size, std::back_inserter(bytes));
  const auto file = parse_gguf(bytes);
  if (!file.ok()) return 0;
  for (const auto& named : file->tensors) named.second.to_floats();
  (void)Shape::from_metadata(file->metadata);
  (void)Adapter::parse(bytes);
  if (const auto tokenizer = Tokenizer::from_metadata(file->metadata); tokenizer.ok())
    tokenizer->encode_prompt("a b 12");
  return 0;
}
