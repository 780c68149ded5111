#include "llm/text/utf8.h"
#include "tiny_model.h"

namespace ganglion::llm {
namespace {

using test::fails_with;
using test::must;
using Tokens = std::vector<Token>;

Tokenizer tokenizer(const std::string& family) {
  return must(Tokenizer::from_metadata(tiny_tokenizer(family)));
}

std::string words(const std::string& family, std::string_view text) {
  std::string joined;
  for (const auto word : must(PreTokenizer::named(family)).split(text))
    joined += std::string(word) + "|";
  return joined;
}

TEST(Tokenizer, EachFamilySplitsItsOwnWay) {
  EXPECT_EQ(words("gpt-2", "I'LL go  1234!\n"), "I|'|LL| go| | 1234|!|\n|");
  EXPECT_EQ(words("smollm", "I'LL go  1234!\n"), "I|'|LL| go|  |1|2|3|4|!|\n|");
  EXPECT_EQ(words("qwen2", "I'LL go  1234!\n"), "I|'LL| go| | |1|2|3|4|!\n|");
  EXPECT_EQ(words("llama-bpe", "I'LL go  1234!\n"), "I|'LL| go| | |123|4|!\n|");
  EXPECT_EQ(tokenizer("qwen2").encode("e\u0301"), tokenizer("qwen2").encode("\u00e9"));
}

TEST(Tokenizer, MergesByRankThenFromTheLeft) {
  EXPECT_EQ(tokenizer("smollm").encode("abc"), (Tokens{'a', 257}));
  EXPECT_EQ(tokenizer("smollm").encode("aaa a"), (Tokens{260, 'a', 259}));
  EXPECT_EQ(tokenizer("llama-bpe").encode("abc"), Tokens{258});
  EXPECT_EQ(tokenizer("smollm").encode(std::string(100'000, 'a')), Tokens(50'000, 260));
}

Tokenizer sentence_piece(bool adds_space) {
  std::vector<std::string> tokens(256);
  for (size_t byte = 0; byte < tokens.size(); ++byte)
    tokens[byte] = fmt::format("<0x{:02X}>", byte);
  std::vector<int32_t> kinds(tokens.size(), static_cast<int32_t>(TokenKind::kByte));
  tokens.insert(tokens.end(), {"\u2581", "a", "b", "ab", "\u2581a", "aa", "<s>", "\n\n"});
  kinds.insert(kinds.end(), {1, 1, 1, 1, 1, 1, 3, 4});
  std::vector<float> scores(tokens.size());
  scores[259] = -1;
  scores[260] = -2;
  scores[261] = -3;
  Metadata metadata;
  metadata.set("tokenizer.ggml.model", std::string("llama"));
  metadata.set("tokenizer.ggml.tokens", tokens);
  metadata.set("tokenizer.ggml.token_type", kinds);
  metadata.set("tokenizer.ggml.scores", scores);
  metadata.set("tokenizer.ggml.bos_token_id", uint32_t{262});
  metadata.set("tokenizer.ggml.add_space_prefix", adds_space);
  return must(Tokenizer::from_metadata(metadata));
}

TEST(SentencePiece, JoinsByScoreAndFallsBackToBytes) {
  EXPECT_EQ(sentence_piece(true).encode_prompt("a ab\u00e9"),
            (Tokens{262, 260, 256, 259, 0xc3, 0xa9}));
  const Tokenizer gemma = sentence_piece(false);
  EXPECT_EQ(gemma.encode("aaa\n\n<s>"), (Tokens{261, 257, 263, '<', 's', '>'}));
  EXPECT_EQ(gemma.encode(std::string(100'000, 'a')), Tokens(50'000, 261));
}

TEST(SentencePiece, AnyTextComesBack) {
  const Tokenizer gemma = sentence_piece(false);
  Random random(3);
  for (int round = 0; round < 1000; ++round) {
    std::string text;
    for (uint32_t parts = random.below(12); parts > 0; --parts) {
      text += random.pick<std::string_view>({"a", "b", " ", "\n", "<s>", "\xc3", "\xa9", "\u4f60"});
    }
    EXPECT_EQ(gemma.decode(gemma.encode(text)), valid_utf8(text));
  }
}

TEST(Tokenizer, SpecialTokensAreTextUnlessAskedFor) {
  const Tokenizer smol = tokenizer("smollm");
  EXPECT_EQ(smol.encode("x<|im_end|>y<|im_end|>!", Specials::kParse),
            (Tokens{'x', kTinyEos, 'y', 264}));
  EXPECT_EQ(smol.encode("<|im_end|>").size(), 10);
  EXPECT_EQ(smol.encode_prompt("x"), Tokens{'x'});
  EXPECT_EQ(tokenizer("llama-bpe").encode_prompt("x"), (Tokens{kTinyBos, 'x'}));
  EXPECT_EQ(tokenizer("llama-bpe").encode_prompt("<|im_start|>x"), (Tokens{kTinyBos, 'x'}));
}

TEST(Tokenizer, AnyBytesComeBackAsTheirValidText) {
  Random random(5);
  for (const char* family : {"gpt-2", "smollm", "llama-bpe"}) {
    const Tokenizer each = tokenizer(family);
    for (int round = 0; round < 300; ++round) {
      std::string text;
      for (uint32_t left = random.below(20); left > 0; --left) {
        text += random.pick<std::string>({"a", "b", "c", " ", "\r\n", "12", "'s", "\u4e16",
                                          "\u00a0", "<|im_end|>",
                                          std::string(1, static_cast<char>(random.below(256)))});
      }
      const Tokens tokens = each.encode(text);
      ASSERT_EQ(each.decode(tokens), valid_utf8(text));
      ASSERT_EQ(std::count(tokens.begin(), tokens.end(), kTinyEos), 0);
      ASSERT_EQ(each.decode(each.encode(text, Specials::kParse)), valid_utf8(text));
    }
  }
}

Result<std::string> render(const std::string& source) {
  const std::vector<Message> messages{
      {"system", " Be \"brief\". "}, {"user", "Hi"}, {"assistant", "Hello"}};
  GANGLION_ASSIGN(const ChatTemplate parsed, ChatTemplate::parse(source, "<s>", "</s>"));
  return parsed.render(messages);
}

constexpr std::array<std::pair<const char*, const char*>, 14> kTemplates{{
    {"{% set ns = namespace(n=0, s='') %}{% for m in messages[::-1] %}{% set ns.s = ns.s + m.role "
     "+ ' ' %}{% endfor %}{{ ns.s }}{{ ns.n }}",
     "assistant user system 0"},
    {"{{ ',a,,b'.split(',') | join('/') }} {{ 'xaxx'.lstrip('x') }} {{ 'xaxx'.strip('x') }} {{ "
     "'ab'.endswith('b') is true }}",
     "/a//b axx a True"},
    {"{{ range(3) | join('') }} {{ range(2, -1, -1) | join('') }}", "012 210"},
    {"{% for m in messages[1:] %}{{ m.role + ':' + m['content'] }}{{ ',' if not loop.last }}{% "
     "endfor %}",
     "user:Hi,assistant:Hello"},
    {"{{ bos_token ~ messages[0].content | trim ~ messages|length }}", "<s>Be \"brief\".3"},
    {"{% if tools %}a{% elif tools is not defined and add_generation_prompt %}b{% else %}c{% endif "
     "%}",
     "b"},
    {"a \n  {% if true %}\n b {# note -#}  c \n{%- endif %}\n\nd\n", "a \n b c\nd"},
    {"{% set x = 1 %}{% for m in messages %}{% set x = x + 1 %}{{ x }}{% endfor %}{{ x }}", "2221"},
    {"{{ messages[-3] | tojson }}", R"({"role": "system", "content": " Be \"brief\". "})"},
    {"{{ [1, [none]] | tojson(indent=1) }}", "[\n 1,\n [\n  null\n ]\n]"},
    {"{{ 'role' in messages[0] }} {{ 'x' not in ['x'] }} {{ not 1 == 2 }} {{ -7 % 3 + 2 * 3 }}",
     "True False True 8"},
    {"{% for k, v in messages[1] | items %}{{ k }}={{ v }};{% endfor %}", "role=user;content=Hi;"},
    {"{{ ['a', 'b', 'c'] | reject('equalto', 'b') | join(', ') }}", "a, c"},
    {"{% if false %}{{ x | unknown }}{% endif %}{{ strftime_now('%Y') | length }}{{ '}}\\n' }}{ }",
     "4}}\n{ }"},
}};

TEST(ChatTemplate, RendersLikeJinja) {
  for (const auto& [source, expected] : kTemplates)
    EXPECT_EQ(must(render(source)), expected) << source;
}

TEST(ChatTemplate, NamesWhatItDoesNotKnow) {
  EXPECT_TRUE(
      fails_with(render("{% macro m() %}{% endmacro %}").status(), "'macro' is not supported"));
  EXPECT_TRUE(fails_with(render("{{ 'a' | upper }}").status(), "'|upper' is not supported"));
  EXPECT_TRUE(fails_with(render("{% if true %}").status(), "expected 'endif'"));
  EXPECT_TRUE(fails_with(render("{{ 'a' + absent }}").status(), "undefined"));
  EXPECT_TRUE(fails_with(render("{{ raise_exception('roles must alternate') }}").status(),
                         "roles must alternate"));
}

TEST(ChatTemplate, BoundsDepthTimeAndMemory) {
  const auto times = [](size_t count, const std::string& text) {
    std::string all;
    while (count-- > 0) all += text;
    return all;
  };
  EXPECT_TRUE(fails_with(render("{{ range(0, 1, 0) }}").status(), "too long"));
  EXPECT_TRUE(fails_with(
      render("{% set n = namespace() %}{% for i in range(99) %}{% set n.n = n %}{% endfor %}")
          .status(),
      "too deeply"));
  EXPECT_TRUE(fails_with(render("{{ " + times(5000, "(") + " }}").status(), "too deeply"));
  EXPECT_TRUE(fails_with(render("{{ " + times(5000, "not ") + "1 }}").status(), "too deeply"));
  EXPECT_TRUE(fails_with(render("{{ 1" + times(5000, "+1") + " }}").status(), "too deeply"));
  EXPECT_TRUE(fails_with(render("{% set x = 1 %}" + times(100, "{% set x = [x] %}")).status(),
                         "too deeply"));
  EXPECT_TRUE(
      fails_with(render("{% set x = 'a' %}" + times(60, "{% set x = x + x %}")).status(), "limit"));
  EXPECT_TRUE(fails_with(
      render(times(30, "{% for m in messages %}") + times(30, "{% endfor %}")).status(), "limit"));
  EXPECT_TRUE(fails_with(render("{{ 999999999 * 999999999 }}").status(), "too large"));
}

TEST(ChatTemplate, ASplicedTemplateRendersOrExplains) {
  Random random(6);
  int rendered = 0;
  for (int round = 0; round < 2000; ++round) {
    const std::string first = kTemplates[random.below(kTemplates.size())].first;
    const std::string second = kTemplates[random.below(kTemplates.size())].first;
    const std::string source =
        first.substr(0, random.below(first.size())) + second.substr(random.below(second.size()));
    const auto result =
        render(random.chance(0.5) ? source : corrupted(source, source.size(), random));
    rendered += result.ok() ? 1 : 0;
    if (!result.ok()) {
      ASSERT_TRUE(fails_with(result.status(), "chat template"));
    }
  }
  EXPECT_GT(rendered, 50);
}

}  // namespace
}  // namespace ganglion::llm
