// ask SERVER KEY_FILE TEXT: a server's next token after the text.

#include "serve/datagram/client.h"

using namespace ganglion;

static Result<std::string> ask(const char* server, const char* key_file, const char* text) {
  GANGLION_ASSIGN(const auto key, datagram::load_key(key_file));
  GANGLION_ASSIGN(auto client, datagram::Client::create(server, key));
  GANGLION_ASSIGN(const auto response,
                  client.ask({.raw_prompt = text, .max_tokens = 1, .temperature = 0}));
  return response.text + response.reason;
}

int main(int argc, char** argv) {
  const Result<std::string> word = argc == 4 ? ask(argv[1], argv[2], argv[3]) : invalid("no text");
  fmt::print("{}\n", word.ok() ? *word : word.status().message());
  return word.ok() ? 0 : 1;
}
