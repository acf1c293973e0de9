#pragma once

#include <string_view>

// Chat templates for files that come without one. Each is `only_plain_chats` and then a family's format.
namespace candor::plain_templates {

// Refuses all but instructions and turns of text. Leaves them in `instructions`, a list of one or none, and `turns`.
inline constexpr std::string_view only_plain_chats = R"(
{%- set advice = '; the file has no chat template, so pass the original with --chat-template-file' %}
{%- if tools or builtin_tools %}{{ raise_exception('tools are not supported' ~ advice) }}{% endif %}
{%- set instructions = messages[:1] | selectattr('role', 'in', ['system', 'developer']) | list %}
{%- set turns = messages[instructions | length:] %}
{%- for message in messages %}
  {%- if message.content is not string or message.tool_calls %}
    {{- raise_exception('only text is supported' ~ advice) }}
  {%- elif loop.index > instructions | length and message.role not in ['user', 'assistant'] %}
    {{- raise_exception('a turn of ' ~ message.role ~ ' is not supported' ~ advice) }}
  {%- endif %}
{%- endfor %}
)";

// It has no system role: the instructions open the first turn.
inline constexpr std::string_view gemma3 = R"({{- bos_token }}
{%- for turn in turns %}
  {{- '<start_of_turn>' ~ ('user' if turn.role == 'user' else 'model') ~ '\n' }}
  {%- if loop.first and instructions %}{{ instructions[0].content ~ '\n\n' }}{% endif %}
  {{- turn.content | trim ~ '<end_of_turn>\n' }}
{%- endfor %}
{{- '<start_of_turn>model\n' if add_generation_prompt else '' }})";

inline constexpr std::string_view gemma4 = R"({{- bos_token }}
{%- if instructions or enable_thinking %}
  {{- '<|turn>system\n' ~ ('<|think|>\n' if enable_thinking else '') }}
  {{- instructions | map(attribute='content') | join | trim ~ '<turn|>\n' }}
{%- endif %}
{%- for turn in turns %}
  {%- if turn.role == 'user' %}
    {{- '<|turn>user\n' ~ turn.content | trim }}
  {%- else %}
    {{- '<|turn>model\n' }}
    {%- filter trim %}
      {%- for part in turn.content.split('<channel|>') %}{{ part.split('<|channel>')[0] }}{% endfor %}
    {%- endfilter %}
  {%- endif %}
  {{- '<turn|>\n' }}
{%- endfor %}
{{- '<|turn>model\n' if add_generation_prompt else '' }})";

// What follows `gemma4` in all but the E2B and E4B.
inline constexpr std::string_view gemma4_empty_thought = R"(
{{- '<|channel>thought\n<channel|>' if add_generation_prompt and not enable_thinking else '' }})";

// The model was trained with this first message, word for word.
inline constexpr std::string_view gpt_oss = R"({{- '<|start|>system<|message|>' }}
{{- model_identity | default('You are ChatGPT, a large language model trained by OpenAI.') }}
{{- '\nKnowledge cutoff: 2024-06\nCurrent date: ' ~ strftime_now('%Y-%m-%d') }}
{{- '\n\nReasoning: ' ~ reasoning_effort | default('medium') }}
{{- '\n\n# Valid channels: analysis, commentary, final. Channel must be included for every message.<|end|>' }}
{%- for message in instructions if message.content %}
  {{- '<|start|>developer<|message|># Instructions\n\n' ~ message.content ~ '\n\n<|end|>' }}
{%- endfor %}
{%- for turn in turns %}
  {%- set replies = turn.role == 'assistant' %}
  {{- '<|start|>' ~ ('assistant<|channel|>final' if replies else 'user') ~ '<|message|>' ~ turn.content }}
  {{- '<|return|>' if replies and loop.last and not add_generation_prompt else '<|end|>' }}
{%- endfor %}
{{- '<|start|>assistant' if add_generation_prompt else '' }})";

}  // namespace candor::plain_templates
