#include "models/ollama/go_executor.h"

#include <deque>
#include <memory>
#include <optional>

#include "base/text.h"
#include "models/ollama/go_functions.h"

namespace ganglion::models::go {
namespace {

using Kind = Node::Kind;
using llm::jinja::Dict;
using llm::jinja::Error;
using llm::jinja::List;
using llm::jinja::Value;

constexpr size_t kMaxTextBytes = 16 << 20;

// Values are shared, so that naming the messages does not copy them.
using Shared = std::shared_ptr<const Value>;

enum class Flow : uint8_t { kOn, kBreak, kContinue, kStop };

std::string field_key(std::string_view name) {
  std::string key = ascii_lowercase(name);
  std::erase(key, '_');
  return key;
}

class Executor {
 public:
  Executor(const Shared& data, bool stops_at_response, Budget& budget)
      : variables_{{"$", data}}, stops_at_response_(stops_at_response), budget_(budget) {}

  Flow run(const Node& node, const Shared& dot) {
    charge(sizeof(Value));
    switch (node.kind) {
      case Kind::kBlock:
        for (const Node& child : node.children) {
          if (const Flow flow = run(child, dot); flow != Flow::kOn) return flow;
        }
        return Flow::kOn;
      case Kind::kIf:
      case Kind::kWith:
      case Kind::kRange: {
        const size_t outer = variables_.size();
        const Flow flow = run_branches(node, dot);
        variables_.resize(outer);
        return flow;
      }
      case Kind::kBreak:
        return Flow::kBreak;
      case Kind::kContinue:
        return Flow::kContinue;
      default:
        const Shared value = evaluate(node, dot);
        if (node.kind != Kind::kDeclare && node.kind != Kind::kAssign) write(printed(*value));
        return has_stopped_ ? Flow::kStop : Flow::kOn;
    }
  }

  std::string take_output() { return std::move(output_); }

 private:
  void charge(size_t bytes) {
    if (bytes > budget_.left) throw Error("it needs more work or memory than the limit allows");
    budget_.left -= bytes;
  }

  void write(const std::string& text) {
    charge(text.size());
    output_ += text;
    if (output_.size() > kMaxTextBytes) throw Error("its text is too long");
  }

  Shared made(Value value) {
    charge(value.cost());
    return std::make_shared<const Value>(std::move(value));
  }

  Flow run_branches(const Node& node, const Shared& dot) {
    const Shared subject = evaluate(node.children[0], dot);
    if (has_stopped_) return Flow::kStop;
    if (!subject->truthy()) return run(node.children[2], dot);
    if (node.kind == Kind::kRange) return run_range(node, subject);
    return run(node.children[1], node.kind == Kind::kWith ? subject : dot);
  }

  Flow run_range(const Node& node, const Shared& subject) {
    const auto* dict = subject->as<Dict>();
    const size_t count = dict != nullptr ? dict->size() : subject->expect<List>("range").size();
    const Node& head = node.children[0];
    const bool names_items = head.kind == Kind::kDeclare || head.kind == Kind::kAssign;
    const size_t outer = variables_.size();
    for (size_t i = 0; i < count; ++i) {
      const Shared item(subject, dict != nullptr ? &(*dict)[i].value : &(*subject->as<List>())[i]);
      if (names_items && head.names.size() == 2) {
        variable(head.names[0]) =
            made(dict != nullptr ? Value{(*dict)[i].key} : Value{static_cast<int64_t>(i)});
      }
      if (names_items) variable(head.names.back()) = item;
      const Flow flow = run(node.children[1], item);
      variables_.resize(outer);
      if (flow == Flow::kStop) return flow;
      if (flow == Flow::kBreak) break;
    }
    return Flow::kOn;
  }

  Shared& variable(const std::string& name) {
    charge(variables_.size() + name.size());
    for (auto each = variables_.rbegin(); each != variables_.rend(); ++each) {
      if (each->first == name) return each->second;
    }
    throw Error("undefined variable \"" + name.substr(0, 40) + "\"");
  }

  Shared field(const Shared& object, const std::string& name) {
    has_stopped_ = has_stopped_ || (stops_at_response_ && name == "Response");
    if (const auto* members = object->as<Dict>()) {
      charge(name.size());
      const std::string key = field_key(name);
      for (const auto& member : *members) {
        charge(sizeof(Value) + member.key.size());
        if (field_key(member.key) == key) return {object, &member.value};
      }
    }
    return made({});
  }

  Shared evaluate(const Node& node, const Shared& dot) {
    charge(sizeof(Value));
    switch (node.kind) {
      case Kind::kDeclare:
      case Kind::kAssign: {
        Shared value = evaluate(node.children[0], dot);
        for (const std::string& name : node.names) {
          if (node.kind == Kind::kDeclare) variables_.emplace_back(name, nullptr);
          variable(name) = value;
        }
        return value;
      }
      case Kind::kVariable:
        return node.names[0] == "." ? dot : variable(node.names[0]);
      case Kind::kField:
        return field(evaluate(node.children[0], dot), node.names[0]);
      case Kind::kCall:
        return evaluate_call(node, dot);
      default:
        return {Shared(), &node.literal};
    }
  }

  Shared evaluate_call(const Node& node, const Shared& dot) {
    const std::string& name = node.names[0];
    if (const auto length = length_of_slice(node, dot)) return made({*length});
    List arguments;
    for (const Node& child : node.children) {
      Shared value = evaluate(child, dot);
      if (name == "and" || name == "or") {
        if (value->truthy() == (name == "or") || &child == &node.children.back()) return value;
      } else if (name == "not" && node.children.size() == 1) {
        return made({!value->truthy()});
      } else if (name == "len" && node.children.size() == 1 && value->as<List>() != nullptr) {
        return made({int64_t{std::ssize(*value->as<List>())}});
      } else {
        charge(value->cost());
        arguments.push_back(*value);
      }
    }
    return made(call(name, arguments));
  }

  // Templates find the last message with `len (slice $.Messages $i)`, once for each message, so
  // that must not copy them.
  std::optional<int64_t> length_of_slice(const Node& node, const Shared& dot) {
    if (node.names[0] != "len" || node.children.size() != 1) return std::nullopt;
    const Node& slice = node.children[0];
    if (slice.kind != Kind::kCall || slice.names[0] != "slice" || slice.children.size() != 2)
      return std::nullopt;
    const Shared whole = evaluate(slice.children[0], dot);
    const int64_t start = evaluate(slice.children[1], dot)->expect<int64_t>("slice");
    const auto* list = whole->as<List>();
    if (list == nullptr || start < 0 || start > std::ssize(*list)) return std::nullopt;
    return std::ssize(*list) - start;
  }

  std::deque<std::pair<std::string, Shared>> variables_;
  bool stops_at_response_;
  bool has_stopped_ = false;
  Budget& budget_;
  std::string output_;
};

}  // namespace

std::string execute(const Node& root, const Value& data, bool stops_at_response, Budget& budget) {
  const Shared borrowed(Shared(), &data);
  Executor executor(borrowed, stops_at_response, budget);
  executor.run(root, borrowed);
  return executor.take_output();
}

}  // namespace ganglion::models::go
