#include <vector>

#include "llm/text/chat_template.h"

using namespace ganglion::llm;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::vector<Message> messages{{"system", "Be brief."}, {"user", "Hi"}};
  const auto parsed = ChatTemplate::parse({reinterpret_cast<const char*>(data), size});
  if (parsed.ok()) (void)parsed->render(messages);
  return 0;
}
