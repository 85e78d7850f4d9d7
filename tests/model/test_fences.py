import pytest

from lanes.model.fences import last_fence


@pytest.mark.parametrize(
    ("text", "language", "block"),
    [
        ("```json\n1\n```\n```json\n2\n```\n```sh\n3\n```", "json", "2"),
        ("```json\n1\n```\n```\n2\n```", None, "2"),
        ("```JSON title\r\n1\r\n2\r\n```  \r\n", "json", "1\n2"),
        ("````md\n```json\n1\n```\n````", "md", "```json\n1\n```"),
        ("````md\n```json\n1\n```\n````", "json", None),
        ("1. Result:\n   ~~~csv\n   a,b\n   ~~~", "csv", "a,b"),
        ("```json\n```", "json", ""),
        ("```jsonl\n1\n```", "json", None),
        ("```json\nnever closed", "json", None),
        ("```inline``` words\n```\n1\n```", None, "1"),
    ],
)
def test_last_fence(text, language, block):
    assert last_fence(text, language) == block
