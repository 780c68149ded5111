// Exposes the engine to the Python comparisons. Texts arrive on standard input, one a line, in
// hexadecimal.
//
//   tokenize MODEL text|special          prints each text's token ids
//   kernels                              names the kernel sets, fastest first
//   chat                                 renders a template, then role and content in turn
//   logits MODEL KERNELS FIRST [ADAPTER] reads lines of ids; writes F32 logits from position FIRST

#include <iostream>
#include <iterator>
#include <sstream>

#include "llm/kernels/kernel_set.h"
#include "llm/session.h"

namespace ganglion::llm {
namespace {

using Arguments = std::vector<std::string>;

std::vector<std::string> read_texts() {
  std::vector<std::string> texts;
  for (std::string line; getline(std::cin, line);) {
    std::string& text = texts.emplace_back();
    for (size_t i = 0; i < line.size(); i += 2)
      text += static_cast<char>(std::stoi(line.substr(i, 2), nullptr, 16));
  }
  return texts;
}

Status tokenize(const Arguments& arguments) {
  GANGLION_ASSIGN(const auto model, Model::load(arguments.at(1)));
  const Specials specials = arguments.at(2) == "special" ? Specials::kParse : Specials::kAsText;
  for (const std::string& text : read_texts()) {
    for (const Token token : model->tokenizer().encode(text, specials)) std::cout << token << ' ';
    std::cout << '\n';
  }
  return {};
}

Status chat(const Arguments&) {
  const std::vector<std::string> texts = read_texts();
  GANGLION_ASSIGN(const ChatTemplate parsed, ChatTemplate::parse(texts.at(0), "<s>", "</s>"));
  std::vector<Message> messages;
  for (size_t i = 1; i < texts.size(); i += 2) messages.push_back({texts[i], texts.at(i + 1)});
  GANGLION_ASSIGN(const std::string text, parsed.render(messages));
  std::cout << text;
  return {};
}

Status logits(const Arguments& arguments) {
  GANGLION_ASSIGN(const KernelSet* kernels, arguments.at(2) == "best"
                                                ? Result(available_kernels().front())
                                                : find_kernels(arguments[2]));
  GANGLION_ASSIGN(const auto model, Model::load(arguments.at(1), kernels));
  SessionOptions options;
  if (arguments.size() > 4) {
    GANGLION_ASSIGN(options.adapter, Adapter::load(arguments[4]));
  }
  ThreadPool pool;
  GANGLION_ASSIGN(Session session, Session::create(model, pool, options));
  for (std::string line; getline(std::cin, line);) {
    std::istringstream ids(line);
    const std::vector<Token> prompt(std::istream_iterator<Token>(ids), {});
    GANGLION_TRY(
        session.scan(prompt, std::stoul(arguments.at(3)), [](size_t, std::span<const float> row) {
          std::cout.write(reinterpret_cast<const char*>(row.data()),
                          static_cast<std::streamsize>(row.size_bytes()));
        }));
  }
  return {};
}

Status run(const Arguments& arguments) {
  const std::string& command = arguments.at(0);
  if (command == "kernels") {
    for (const KernelSet* kernels : available_kernels()) std::cout << kernels->name << '\n';
    return {};
  }
  return (command == "tokenize" ? tokenize : command == "chat" ? chat : logits)(arguments);
}

}  // namespace
}  // namespace ganglion::llm

int main(int argc, char** argv) {
  try {
    const ganglion::Status status = ganglion::llm::run({argv + 1, argv + argc});
    std::cerr << status.message();
    return status.ok() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what();
    return 2;
  }
}
