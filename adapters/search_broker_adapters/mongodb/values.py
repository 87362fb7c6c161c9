"""BSON values as hits show them, which is also how filters see them."""

import json
import re
from datetime import datetime
from typing import Any
from uuid import UUID

from bson import CodecOptions, DatetimeConversion, Decimal128, Int64, ObjectId, json_util
from bson.binary import UuidRepresentation

from search_broker.plugin import Value, instant

CODEC: CodecOptions[dict[str, Any]] = CodecOptions(
    tz_aware=True,
    uuid_representation=UuidRepresentation.STANDARD,
    datetime_conversion=DatetimeConversion.DATETIME_AUTO,
    unicode_decode_error_handler="replace",
)


def shown(value: Any) -> Any:
    if value is None or type(value) in (str, int, float, bool):
        return value
    match value:
        case dict():
            return {key: shown(item) for key, item in value.items()}
        case list():
            return list(map(shown, value))
        case ObjectId() | UUID():
            return str(value)
        case datetime():
            return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        case Int64():
            return int(value)
        case Decimal128():
            return float(str(value).replace("sNaN", "NaN"))
    return shown(json_util.default(value))  # such as {"$binary": ...}


def shown_id(value: Any) -> str | int:
    id = shown(value)
    return id if type(id) in (str, int) else json.dumps(id, ensure_ascii=False)


def stored_forms(value: Value) -> list[Any]:
    """The values that are shown as this one."""
    if not isinstance(value, str):
        return [value]
    if re.fullmatch(r"[0-9a-f]{24}", value):
        return [value, ObjectId(value)]
    if re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", value):
        return [value, UUID(value)]
    time = instant(value)
    return [value, time] if time and shown(time) == value else [value]
