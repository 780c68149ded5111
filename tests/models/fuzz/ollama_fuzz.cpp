#include <cstdlib>

#include "models/ollama/go_template.h"
#include "models/ollama/manifest.h"
#include "models/ollama/name.h"

using namespace ganglion::models;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string text(reinterpret_cast<const char*>(data), size);
  if (const auto name = OllamaName::parse(text);
      name.ok() && ("/" + name->path()).find("/.") != std::string::npos)
    std::abort();
  if (const auto manifest = Manifest::parse(text); manifest.ok()) (void)manifest->json();
  for (const std::string& source :
       {text, "{{ range $i, $m := .Messages }}{{ " + text + " }}{{ end }}"}) {
    if (const auto parsed = GoTemplate::parse(source); parsed.ok())
      (void)parsed->render({{{"system", "Be brief."}, {"user", "Hi"}}, {{"tool"}}}, nullptr);
  }
  return 0;
}
