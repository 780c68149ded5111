#include <cstdlib>

#include "llm/grammar/automaton.h"
#include "llm/grammar/json_schema.h"

using namespace ganglion::llm;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  auto grammar = grammar_of_schema({reinterpret_cast<const char*>(data), size});
  if (!grammar.ok()) return 0;
  Automaton automaton(*std::move(grammar));
  const Automaton::State end =
      automaton.step(Automaton::kStart, automaton.completion(Automaton::kStart));
  if (!automaton.accepts(end) && automaton.refused() == 0) std::abort();
  return 0;
}
