#include <cstdlib>

#include "serve/fleet/report.h"
#include "serve/remote/chat.h"
#include "serve/remote/question.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ganglion;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const agent::Prompt prompt = agent::note_prompt("a note", "a flood");
  const size_t options = prompt.options.size();
  for (const auto& belief : {remote::answer_from(text, options),
                             remote::belief_from_chat(text, remote::Dialect::kOllama, prompt),
                             remote::belief_from_chat(text, remote::Dialect::kOpenAi, prompt)}) {
    if (belief.ok() && !remote::answer_from(remote::answer_json(belief), options).ok())
      std::abort();
  }
  if (const auto fields = serve::Fields::parse(text); fields.ok())
    (void)remote::question_from(*fields);
  if (const auto report = fleet::Report::parse(text); report.ok()) (void)report->json();
  return 0;
}
