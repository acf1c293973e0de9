"""Conversations that reach the branches of real chat templates."""

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "get_weather",
            "description": 'The "current" weather,\nin °C or °F <b>&</b>.',
            "parameters": {
                "type": "object",
                "properties": {
                    "city": {"type": "string", "description": "Such as Zürich"},
                    "unit": {"type": "string", "description": "", "enum": ["c", "f"], "default": "c"},
                    "days": {"type": "integer", "description": "Ahead", "minimum": 0, "nullable": True},
                    "hours": {"type": "array", "description": "Of the day", "items": {"type": "number"}},
                    "places": {
                        "type": "array",
                        "description": "Others",
                        "items": {"type": "object", "properties": {"x": {"type": "number"}}, "required": ["x"]},
                    },
                    "style": {
                        "type": "object",
                        "description": "Of the answer",
                        "properties": {"brief": {"type": "boolean", "description": "One line"}},
                        "required": ["brief"],
                    },
                },
                "required": ["city"],
            },
        },
    },
    {
        "type": "function",
        "function": {"name": "now", "description": "The time.", "parameters": {"type": "object", "properties": {}}},
    },
]
UNION_TOOL = {
    "type": "function",
    "function": {
        "name": "pick",
        "description": "Picks.",
        "parameters": {
            "type": "object",
            "properties": {"a": {"type": ["string", "null"]}, "b": {"oneOf": [{"type": "string"}, {"type": "number"}]}},
        },
    },
}
ARGUMENTS = {"city": 'São "Paulo"\n', "days": 2, "hours": [1.5, 1e-7, 1e21], "style": {"brief": True}, "unit": None}
UNICODE = "\u00a0 Ünï\u0308code 世界 🦙\u200d🔥 \x00\x1c\u2028\r\n'\"\\ {{ x }} {% y %}\u3000\n"


def say(role, content, **fields):
    return {"role": role, "content": content, **fields}


def call(name="get_weather", arguments=ARGUMENTS):
    return {"id": "abcDEF123", "type": "function", "function": {"name": name, "arguments": arguments}}


def result(content):
    return say("tool", content, tool_call_id="abcDEF123", name="get_weather")


SYSTEM, USER, ASSISTANT = say("system", " Be brief.\n"), say("user", "Hello?"), say("assistant", "Hello. ")
CALLING = say("assistant", "", tool_calls=[call()])
THOUGHT = say("assistant", "Four.", reasoning_content="\nAdd them.\n", thinking="Add them.", reasoning="Add them.")
INLINE_THOUGHT = say("assistant", "<think>\nAdd them.\n</think>\n\nFour.")

CONVERSATIONS = {
    "one turn": [USER],
    "system": [SYSTEM, USER],
    "developer": [say("developer", "Be brief."), USER],
    "switches in the system message": [say("system", "/no_think /system_override Be brief."), USER],
    "several turns": [USER, ASSISTANT, USER, ASSISTANT, USER],
    "ends with the assistant": [SYSTEM, USER, ASSISTANT],
    "unicode": [say("system", UNICODE), say("user", UNICODE), say("assistant", UNICODE), say("user", UNICODE)],
    "empty texts": [say("system", ""), say("user", ""), say("assistant", ""), say("user", "")],
    "reasoning": [USER, THOUGHT, USER, THOUGHT],
    "reasoning in the text": [USER, INLINE_THOUGHT, USER, INLINE_THOUGHT],
    "call": [SYSTEM, USER, CALLING],
    "call and result": [USER, CALLING, result('{"temp": 21}'), ASSISTANT, USER],
    "call without text": [USER, say("assistant", None, tool_calls=[call()]), result("21")],
    "call with reasoning": [USER, THOUGHT | {"content": "", "tool_calls": [call()]}, result("21")],
    "two calls": [USER, say("assistant", "Wait.", tool_calls=[call(), call("now", {})]), result("21"), result("9:00")],
    "arguments as text": [USER, say("assistant", "", tool_calls=[call(arguments='{"city": "Oslo"}')]), result("21")],
    "result as an object": [USER, CALLING, result({"temp": 21.0, "sky": ["é", None]})],
    "parts": [say("user", [{"type": "text", "text": " a "}, {"type": "image"}, {"type": "text", "text": "b"}])],
    "no messages": [],
    "only a system message": [SYSTEM],
    "late system message": [USER, SYSTEM, USER],
    "same role twice": [USER, USER],
    "unknown role": [USER, say("narrator", "Later.")],
    "result without a call": [USER, result("21")],
}

DEFAULTS = {"bos_token": "<s>", "eos_token": "</s>", "tools": None, "documents": None}
SETTINGS = [
    {},
    {"tools": TOOLS},
    {"tools": [UNION_TOOL], "enable_thinking": True},
    {"tools": [], "enable_thinking": False, "reasoning_effort": "low", "date_string": "1 May 2025"},
    {"tools": TOOLS, "tools_in_user_message": False, "builtin_tools": ["browser", "python", "get_weather"]},
]
