"""JSON Schemas of the messages. `python -m flawline.reporting.schemas docs/schemas` writes them."""

import json
import sys
from pathlib import Path

from flawline.reporting.messages import SCHEMAS, CommandMessage


def schema_files() -> dict[str, str]:
    files = {}
    for name, message in SCHEMAS.items():
        schema = message.model_json_schema(mode="validation" if message is CommandMessage else "serialization")
        whole = {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
        files[f"{name}.json"] = json.dumps(whole, indent=1) + "\n"
    return files


if __name__ == "__main__":
    for file_name, text in schema_files().items():
        (Path(sys.argv[1]) / file_name).write_text(text)
