// next_word MODEL TEXT: the likeliest token after the text.

#include "llm/logits.h"
#include "llm/session.h"

using namespace ganglion;

static Result<std::string> next_word(const char* path, const char* text) {
  GANGLION_ASSIGN(const auto model, llm::Model::load(path));
  llm::ThreadPool pool(1);
  GANGLION_ASSIGN(auto session, llm::Session::create(model, pool));
  GANGLION_ASSIGN(const auto logits, session.logits(model->tokenizer().encode(text)));
  return std::string(model->tokenizer().piece(llm::likeliest(logits)));
}

int main(int argc, char** argv) {
  const Result<std::string> word = argc == 3 ? next_word(argv[1], argv[2]) : invalid("no text");
  fmt::print("{}\n", word.ok() ? *word : word.status().message());
  return word.ok() ? 0 : 1;
}
