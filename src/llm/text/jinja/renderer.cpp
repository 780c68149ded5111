#include "llm/text/jinja/renderer.h"

#include <algorithm>
#include <deque>

#include "llm/text/jinja/builtins.h"

namespace ganglion::llm::jinja {
namespace {

using Kind = Node::Kind;

constexpr size_t kBudgetBytes = 64 << 20;
constexpr size_t kMaxValueDepth = 8;

size_t slice_bound(const Value& bound, int64_t size, int64_t fallback) {
  const int64_t index =
      bound.as<Undefined>() != nullptr ? fallback : bound.expect<int64_t>("slicing");
  return std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
}

Value loop_state(int64_t index, int64_t length) {
  return {Dict{{"index0", {index}},
               {"index", {index + 1}},
               {"first", {index == 0}},
               {"last", {index + 1 == length}},
               {"length", {length}}}};
}

class Renderer {
 public:
  explicit Renderer(Scope globals) { scopes_.push_back(std::move(globals)); }

  void run(const Node& node) {
    charge(sizeof(Value) + node.name.size());
    switch (node.kind) {
      case Kind::kBlock:
        for (const Node& child : node.children) run(child);
        break;
      case Kind::kIf:
        run(branch(node));
        break;
      case Kind::kFor:
        run_loop(node);
        break;
      case Kind::kSet:
        assign(node);
        break;
      default:
        output_ += evaluate(node).text();
    }
  }

  std::string take_output() { return std::move(output_); }

 private:
  void charge(size_t bytes) {
    if (bytes > budget_) throw Error("it needs more work or memory than the limit allows");
    budget_ -= bytes;
  }

  void assign(const Node& node) {
    Value value = evaluate(node.children[0]);
    if (node.children.size() == 1) {
      scopes_.back()[node.name] = std::move(value);
      return;
    }
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(node.name); found != scope->end()) {
        return set_member(found->second, node.children[1].literal.text(), std::move(value));
      }
    }
    throw Error("'" + node.name + "' is not a namespace");
  }

  void set_member(Value& object, const std::string& key, Value value) {
    charge(object.expect<Dict>("set").size() * (key.size() + 1));
    if (value.depth() >= kMaxValueDepth) throw Error("a namespace is nested too deeply");
    Dict& members = std::get<Dict>(object.data);
    std::erase_if(members, [&](const Member& member) { return member.key == key; });
    members.push_back({key, std::move(value)});
  }

  const Node& branch(const Node& node) {
    return node.children[evaluate(node.children[0]).truthy() ? 1 : 2];
  }

  void run_loop(const Node& node) {
    const Value sequence = evaluate(node.children[0]);
    if (sequence.as<Undefined>() != nullptr) return;
    const auto& items = sequence.expect<List>("for");
    const size_t variables = node.children.size() - 2;
    for (int64_t index = 0; index < std::ssize(items); ++index) {
      Scope& scope = scopes_.emplace_back();
      charge((scope["loop"] = loop_state(index, std::ssize(items))).cost());
      if (variables > 1 && items[index].expect<List>("unpacking").size() != variables) {
        throw Error("a loop has the wrong number of variables");
      }
      for (size_t i = 0; i < variables; ++i) {
        const std::string& name = node.children[2 + i].name;
        charge(name.size());
        scope[name] = variables == 1 ? items[index] : (*items[index].as<List>())[i];
      }
      run(node.children[1]);
      scopes_.pop_back();
    }
  }

  // The node's value, without a copy if it is a variable or part of one. Otherwise it is made in
  // `made`.
  const Value& locate(const Node& node, Value& made) {
    static const Value kUndefined;
    charge(sizeof(Value) + node.name.size());
    if (node.kind == Kind::kName) {
      for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
        if (const auto found = scope->find(node.name); found != scope->end()) return found->second;
      }
      return kUndefined;
    }
    if (node.kind != Kind::kMember) return made = compute(node);
    const Value& object = locate(node.children[0], made);
    const Value* member = object.find(evaluate(node.children[1]));
    return member != nullptr ? *member : kUndefined;
  }

  Value evaluate(const Node& node) {
    Value made;
    const Value& value = locate(node, made);
    charge(value.cost());
    return value;
  }

  List evaluate_children(const Node& node) {
    List values;
    for (const Node& child : node.children) values.push_back(evaluate(child));
    return values;
  }

  Value compute(const Node& node) {
    switch (node.kind) {
      case Kind::kIf:
        return evaluate(branch(node));
      case Kind::kOperator:
        return compute_operator(node);
      case Kind::kList: {
        Value list{evaluate_children(node)};
        if (list.depth() > kMaxValueDepth) throw Error("a list is nested too deeply");
        return list;
      }
      case Kind::kNamespace: {
        Value object{Dict{}};
        for (const Node& member : node.children)
          set_member(object, member.name, evaluate(member.children[0]));
        return object;
      }
      case Kind::kSlice: {
        const List parts = evaluate_children(node);
        const auto& list = parts[0].expect<List>("slicing");
        if (parts.size() > 3) {
          if (!parts[3].equals({int64_t{-1}}) || parts[1].as<Undefined>() == nullptr ||
              parts[2].as<Undefined>() == nullptr) {
            throw Error("of slices with a step, only [::-1] is supported");
          }
          return {List(list.rbegin(), list.rend())};
        }
        const size_t start = slice_bound(parts[1], std::ssize(list), 0);
        const size_t end =
            std::max(start, slice_bound(parts[2], std::ssize(list), std::ssize(list)));
        return {List(list.begin() + start, list.begin() + end)};
      }
      case Kind::kCall: {
        if (node.name == "|length" && node.children.size() == 1) {
          // Templates ask this of all messages once a message, so it must not copy them.
          Value made;
          if (const auto* list = locate(node.children[0], made).as<List>())
            return {int64_t{std::ssize(*list)}};
        }
        return call_builtin(node.name, evaluate_children(node));
      }
      default:
        charge(node.literal.cost());
        return node.literal;
    }
  }

  Value compute_operator(const Node& node) {
    Value left = evaluate(node.children[0]);
    if (node.name == "not") return {!left.truthy()};
    if (node.name == "and" || node.name == "or") {
      return left.truthy() == (node.name == "or") ? left : evaluate(node.children[1]);
    }
    return apply_operator(node.name, left, evaluate(node.children[1]));
  }

  std::deque<Scope> scopes_;
  std::string output_;
  size_t budget_ = kBudgetBytes;
};

}  // namespace

std::string render(const Node& root, Scope globals) {
  Renderer renderer(std::move(globals));
  renderer.run(root);
  return renderer.take_output();
}

}  // namespace ganglion::llm::jinja
