#include <cstdlib>

#include "serve/http/fields.h"
#include "serve/http/request_parser.h"

using namespace ganglion::serve;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  for (std::string input :
       {bytes, "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" + bytes}) {
    RequestParser parser;
    if (!parser.take(input).ok() || !parser.has_head()) continue;
    (void)parser.head();
    if (const auto body = parser.take(input); body.ok() && body->size() > size) std::abort();
  }
  if (const auto value = ganglion::llm::parse_json(bytes); value.ok()) {
    if (!ganglion::llm::parse_json(value->json()).ok()) std::abort();
  }
  return 0;
}
