"""Vocabularies of any size that tokenize any text: all bytes, then ever longer runs of letters."""

import string
from collections.abc import Iterator
from itertools import count, islice, product

from gguf import GGUFWriter, TokenType

CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def words(space: str, shortest: int) -> Iterator[str]:
    """Shortest first, so each is an earlier word and one more letter."""
    for length in count(shortest):
        for letters in product(space + string.ascii_lowercase, *[string.ascii_lowercase] * (length - 1)):
            yield "".join(letters)


def byte_characters() -> list[str]:
    """Byte-level BPE writes a byte that is blank or invisible in Latin-1 as the next character from U+0100 on."""
    substitutes = map(chr, count(0x100))
    return [c if c.isprintable() and c != " " else next(substitutes) for c in map(chr, range(256))]


def add_byte_pair_vocabulary(writer: GGUFWriter, size: int, pre_tokenizer: str) -> None:
    characters = byte_characters()
    control = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    ordinary_count = size - len(control)
    merged = list(islice(words(characters[ord(" ")], shortest=2), ordinary_count - len(characters)))
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(characters + merged + control)
    writer.add_token_types([TokenType.NORMAL] * ordinary_count + [TokenType.CONTROL] * len(control))
    writer.add_token_merges([f"{word[:-1]} {word[-1]}" for word in merged])
    writer.add_bos_token_id(ordinary_count)
    writer.add_eos_token_id(size - 1)
    writer.add_add_bos_token(False)
    writer.add_chat_template(CHAT_TEMPLATE)


def add_sentencepiece_vocabulary(writer: GGUFWriter, size: int) -> None:
    types = {"<unk>": TokenType.UNKNOWN, "<s>": TokenType.CONTROL, "</s>": TokenType.CONTROL}
    types |= {f"<0x{byte:02X}>": TokenType.BYTE for byte in range(256)}
    types |= dict.fromkeys(islice(words("▁", shortest=1), size - len(types)), TokenType.NORMAL)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(types))
    writer.add_token_types(list(types.values()))
    writer.add_token_scores([-float(token) for token in range(size)])
    writer.add_unk_token_id(0)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.add_add_bos_token(True)
    writer.add_chat_template(CHAT_TEMPLATE)
