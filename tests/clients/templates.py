"""Go templates in the styles of Ollama's library."""

CHATML = """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""

# One exchange at a time, as older models have it.
EXCHANGE = """{{ if .System }}<|im_start|>system
{{ .System }}<|im_end|>
{{ end }}{{ if .Prompt }}<|im_start|>user
{{ .Prompt }}<|im_end|>
{{ end }}<|im_start|>assistant
{{ .Response }}<|im_end|>
"""

TOOLS = """{{- if .Suffix }}{{ .Prompt }}<gap>{{ .Suffix }}
{{- else }}
{{- if or .System .Tools }}<|im_start|>system
{{ .System }}
{{- range .Tools }}
Tool: {{ json .Function }}
{{- range $name, $property := .Function.Parameters.Properties }} {{ $name }}{{ end }}
{{- end }}<|im_end|>
{{ end }}
{{- range $i, $_ := .Messages }}
{{- $last := eq (len (slice $.Messages $i)) 1 -}}
{{- if eq .Role "user" "tool" }}<|im_start|>user
{{ with .ToolName }}{{ . }} says {{ end }}{{ .Content }}<|im_end|>
{{ else if eq .Role "assistant" }}<|im_start|>assistant
{{ .Content }}
{{- if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>
{{- end }}{{ end }}{{ if not $last }}<|im_end|>
{{ end }}
{{- end }}
{{- if and (ne .Role "assistant") $last }}<|im_start|>assistant
{{ end }}
{{- end }}
{{- end }}"""

WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "The weather in a city",
        "parameters": {
            "type": "object",
            "required": ["city"],
            "properties": {"city": {"type": "string", "enum": ["Paris", "Rome", "Oslo"]}},
        },
    },
}


def asks_for_weather(spell=lambda arguments: arguments):
    """With examples, since the test model was never taught to call tools."""
    messages = []
    for city in ("Paris", "Rome", "Paris"):
        call = {"name": "weather", "arguments": spell({"city": city})}
        messages += [
            {"role": "user", "content": f"Weather in {city}?"},
            {"role": "assistant", "tool_calls": [{"type": "function", "function": call}]},
        ]
    return [*messages, {"role": "user", "content": "Weather in Oslo?"}]
