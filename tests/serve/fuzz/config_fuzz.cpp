#include "serve/http/settings.h"
#include "serve/schedule/settings.h"

using namespace ganglion;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string text(reinterpret_cast<const char*>(data), size);
  for (const char* start :
       {"", "model:\n  keep_alive: ", "server:\n  max_body: ", "server:\n  tokens:\n"}) {
    auto config = Config::parse(start + text, "fuzz");
    if (!config.ok()) continue;
    (void)serve::ListenAddress::parse(config->get<serve::ServerSettings>().listen);
    (void)config->get<serve::ServiceSettings>();
  }
  return 0;
}
