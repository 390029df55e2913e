"""How many of the tools that a task needs can be called at once, when there are more tools than the window holds.

    python benchmarks/tool_choice.py TOOLS.json.gz

The file holds `tools` in Chat Completions form, and `tasks`, each with its `request` and the names that it `needs`.
"""

import gzip
import json
import sys
from pathlib import Path
from statistics import mean

from foldline.compaction.tools.choice import choose_forms
from foldline.compaction.tools.needs import ToolContext
from foldline.config.settings import RequestLimits
from foldline.core.tools import ALL_WHOLE
from foldline.dialects import chat
from foldline.dialects.parsing.reader import Reader

WINDOWS = (65_536, 32_768, 16_384)
OUTPUT_LIMIT = 4096


def main() -> None:
    catalogue = json.loads(gzip.decompress(Path(sys.argv[1]).read_bytes()))
    reader = Reader(RequestLimits(), 0)
    for window in WINDOWS:
        tokens, declared, shares = [], [], []
        for task in catalogue["tasks"]:
            body = {
                "model": "any",
                "tools": catalogue["tools"],
                "messages": [{"role": "user", "content": task["request"]}],
            }
            conversation = reader.read(chat, json.dumps(body).encode()).conversation
            forms = choose_forms(ToolContext(conversation), ALL_WHOLE, window - OUTPUT_LIMIT)
            tokens.append(conversation.with_tool_forms(forms).tool_tokens)
            declared.append(len(catalogue["tools"]) - len(forms.listed))
            shares.append(mean(forms.form_of(name) != "listed" for name in task["needs"]))
        print(
            f"window {window}: {mean(tokens):.0f} of {conversation.tool_tokens} tokens, "
            f"{mean(declared):.0f} tools declared, {mean(shares):.0%} of those needed"
        )


if __name__ == "__main__":
    main()
